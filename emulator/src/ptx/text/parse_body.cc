// The statements of one function, with each name bound to what its scope declares.
#include <fmt/core.h>

#include <charconv>

#include "ptx/text/declarations.h"

namespace fp8check::emulator::ptx {
namespace {

constexpr size_t kMaxStatements = 4'000'000;
constexpr size_t kMaxOperands = 512;
/// So that a text of nothing but mistakes is refused quickly.
constexpr int kMaxUnreadStatements = 1000;

class BodyParser {
 public:
  BodyParser(const ModuleSyntax& module, const Function& function)
      : module_(module), lexer_(function.body, function.line) {
    scopes_.emplace_back();
    for (const std::vector<Variable>* list : {&function.results, &function.parameters}) {
      for (const Variable& variable : *list) scopes_[0].variables[variable.name] = &variable;
    }
  }

  Body parse() && {
    while (!lexer_.sees(Token::Kind::end)) {
      if (body_.statements.size() > kMaxStatements)
        lexer_.refuse(fmt::format("a function has over {} statements", kMaxStatements));
      if (lexer_.take("{")) {
        if (scopes_[scope_].depth == kMaxNesting) lexer_.refuse("its braces are nested too deeply");
        scopes_.push_back({.outer = scope_, .depth = scopes_[scope_].depth + 1});
        scope_ = scopes_.size() - 1;
      } else if (lexer_.take("}")) {
        scope_ = scopes_[scope_].outer;
      } else if (lexer_.take(".loc")) {
        parse_place();
      } else {
        parse_or_skip_statement();
      }
    }
    bind_labels();
    return std::move(body_);
  }

 private:
  struct Register {
    uint32_t id;
    bool is_predicate;

    [[nodiscard]] Operand operand() const {
      return {.kind = Operand::Kind::reg, .is_predicate = is_predicate, .id = id};
    }
  };
  /// From `%r<40>`. Each gets its number when it is first named.
  struct Range {
    uint64_t count;
    bool is_predicate;
  };
  struct Scope {
    size_t outer = 0;
    int depth = 0;
    std::unordered_map<std::string_view, Register> registers = {};
    std::unordered_map<std::string_view, Range> ranges = {};
    std::unordered_map<std::string_view, const Variable*> variables = {};
    std::unordered_map<std::string_view, uint32_t> labels = {};
  };
  using Position = std::array<int, 3>;

  Position parse_position() {
    Position position;
    for (int& number : position) number = static_cast<int>(lexer_.expect_count(1 << 30, "a line"));
    return position;
  }

  int add_place(const Place& place) {
    const auto [found, is_new] =
        known_places_.try_emplace({place.file, place.file_name, place.line, place.inlined_at},
                                  static_cast<int>(body_.places.size()));
    if (is_new) body_.places.push_back(place);
    return found->second;
  }

  /// Triton gives the callers only in a comment: "a.py:7:2 @[ b.py:30:8 @[ c.py:4:1 ] ]".
  int callers_in(std::string_view comment) {
    int place = 0;
    for (size_t at = 0; (at = comment.rfind("@[ ")) != std::string_view::npos;) {
      const std::string_view frame = comment.substr(at + 3);
      comment = comment.substr(0, at);
      const size_t colon = frame.find(':');
      int line = 0;
      if (colon == std::string_view::npos) continue;
      std::from_chars(&frame[colon] + 1, frame.data() + frame.size(), line);
      place = add_place({0, frame.substr(0, colon), line, place});
    }
    return place;
  }

  void parse_place() {
    const Position position = parse_position();
    int inlined_at = callers_in(lexer_.comment());
    while (lexer_.take(",")) {
      if (lexer_.take("inlined_at")) {
        inlined_at = latest_places_[parse_position()];
      } else {
        lexer_.expect("function_name");
        lexer_.next();
        parse_offset(lexer_);
      }
    }
    place_ = latest_places_[position] = add_place({position[0], {}, position[1], inlined_at});
  }

  void declare_registers() {
    const bool is_predicate = lexer_.sees(".pred");
    while (lexer_.sees(Token::Kind::modifier)) {
      if (!type_named(lexer_.peek().text.substr(1))) lexer_.refuse_token("a type of up to 64 bits");
      lexer_.next();
    }
    do {
      const std::string_view name = lexer_.expect_name();
      if (lexer_.take("<")) {
        scopes_[scope_].ranges[name] = {lexer_.expect_integer(), is_predicate};
        lexer_.expect(">");
      } else {
        scopes_[scope_].registers[name] = {body_.registers++, is_predicate};
      }
    } while (lexer_.take(","));
  }

  static const Range* range_of(const Scope& scope, std::string_view name) {
    const size_t digits = name.find_last_not_of("0123456789") + 1;
    const auto range = scope.ranges.find(name.substr(0, digits));
    uint64_t number = ~uint64_t{0};
    std::from_chars(name.data() + digits, name.data() + name.size(), number);
    return range != scope.ranges.end() && number < range->second.count ? &range->second : nullptr;
  }

  Operand bind(std::string_view name) {
    for (size_t at = scope_;; at = scopes_[at].outer) {
      Scope& scope = scopes_[at];
      if (const auto found = scope.registers.find(name); found != scope.registers.end())
        return found->second.operand();
      if (const auto found = scope.variables.find(name); found != scope.variables.end())
        return {.kind = Operand::Kind::variable, .variable = found->second};
      if (const Range* const range = range_of(scope, name))
        return (scope.registers[name] = {body_.registers++, range->is_predicate}).operand();
      if (at == 0) break;
    }
    if (const auto found = module_.variables.find(name); found != module_.variables.end())
      return {.kind = Operand::Kind::variable, .variable = &found->second};
    return {.name = name};
  }

  std::vector<Operand> parse_operands(std::string_view close, int depth) {
    std::vector<Operand> operands;
    while (!lexer_.take(close)) {
      if (!operands.empty()) lexer_.expect(",");
      if (operands.size() == kMaxOperands) lexer_.refuse("it has too many operands");
      operands.push_back(parse_operand(depth));
      if (lexer_.take("|")) {
        operands.back() = {.kind = Operand::Kind::list,
                           .parts = {std::move(operands.back()), parse_operand(depth)}};
      }
    }
    return operands;
  }

  Operand parse_operand(int depth) {
    if (depth > 2) lexer_.refuse("its operands are nested too deeply");
    if (lexer_.take("{"))
      return {.kind = Operand::Kind::list, .parts = parse_operands("}", depth + 1)};
    if (lexer_.take("("))
      return {.kind = Operand::Kind::list, .parts = parse_operands(")", depth + 1)};
    if (lexer_.take("[")) {
      Operand address{.kind = Operand::Kind::address, .parts = {parse_operand(depth + 1)}};
      address.value = parse_offset(lexer_);
      if (lexer_.take(",")) address.parts.push_back(parse_operand(depth + 1));
      lexer_.expect("]");
      return address;
    }
    const bool is_negated = lexer_.take("!");
    Operand operand =
        lexer_.sees(Token::Kind::name) ? bind(lexer_.next().text) : parse_number(lexer_);
    operand.is_negated = is_negated;
    if (operand.kind == Operand::Kind::variable) operand.value = parse_offset(lexer_);
    if (operand.kind == Operand::Kind::name && !lexer_.take(".x"))
      operand.id = lexer_.take(".y") ? 1 : lexer_.take(".z") ? 2 : 0;
    return operand;
  }

  /// Leaves the opcode empty for a declaration.
  void parse_statement(Statement& statement) {
    if (lexer_.take(";")) return;
    if (lexer_.take(".reg")) return declare_registers();
    if (const std::optional<Space> space = take_space(lexer_)) {
      const Variable& variable = body_.variables.emplace_back(parse_variable(lexer_, *space));
      scopes_[scope_].variables[variable.name] = &variable;
      return;
    }
    if (lexer_.take(".branchtargets")) {
      tables_[body_.labels - 1] = parse_operands(";", 0);
      return;
    }
    if (lexer_.take(".pragma") || lexer_.take(".callprototype") || lexer_.take(".calltargets"))
      return skip_statement();

    if (lexer_.take("@")) statement.guard = parse_operand(2);
    statement.opcode = lexer_.expect_name();
    if (lexer_.take(":")) {
      scopes_[scope_].labels[statement.opcode] = body_.labels;
      statement.opcode = Statement::kLabel;
      statement.operands = {{.kind = Operand::Kind::label, .id = body_.labels++}};
      return;
    }
    while (lexer_.sees(Token::Kind::modifier) && statement.modifiers.size() < kMaxOperands)
      statement.modifiers.push_back(lexer_.next().text.substr(1));
    const std::string_view last =
        statement.modifiers.empty() ? statement.opcode : statement.modifiers.back();
    statement.text = {statement.opcode.begin(), last.end()};
    statement.operands = parse_operands(";", 0);
  }

  void skip_statement() {
    while (!lexer_.sees(Token::Kind::end) && lexer_.next().text != ";") {
    }
  }

  /// What cannot be read stops only a thread that gets there.
  void parse_or_skip_statement() {
    Statement statement{.line = lexer_.peek().line, .place = place_};
    const char* const first = lexer_.peek().text.data();
    try {
      parse_statement(statement);
    } catch (const Unreadable&) {
      if (++unread_ > kMaxUnreadStatements) throw;
      skip_statement();
      const std::string_view text(first, lexer_.peek().text.data() - first);
      statement = {.opcode = Statement::kUnread,
                   .text = text.substr(0, std::min<size_t>(text.find_first_of(";\n"), 80)),
                   .line = statement.line,
                   .place = place_};
    }
    if (statement.opcode.empty()) return;
    if (statement.opcode == "bra" || statement.opcode == "brx")
      branches_.emplace_back(body_.statements.size(), scope_);
    body_.statements.push_back(std::move(statement));
  }

  void bind_label(Operand& operand, size_t scope) const {
    for (; operand.kind == Operand::Kind::name; scope = scopes_[scope].outer) {
      const auto& labels = scopes_[scope].labels;
      if (const auto found = labels.find(operand.name); found != labels.end())
        operand = {.kind = Operand::Kind::label, .id = found->second};
      if (scope == 0) return;
    }
  }

  void bind_labels() {
    for (const auto& [index, scope] : branches_) {
      Statement& branch = body_.statements[index];
      if (branch.operands.empty()) continue;
      Operand& target = branch.operands.back();
      bind_label(target, scope);
      if (branch.opcode != "brx" || target.kind != Operand::Kind::label) continue;
      target = {.kind = Operand::Kind::list, .parts = tables_[target.id]};
      for (Operand& entry : target.parts) bind_label(entry, scope);
    }
  }

  const ModuleSyntax& module_;
  Lexer lexer_;
  Body body_;
  std::deque<Scope> scopes_;
  size_t scope_ = 0;
  int place_ = 0;
  int unread_ = 0;
  std::map<Position, int> latest_places_;
  std::map<std::tuple<int, std::string_view, int, int>, int> known_places_;
  std::vector<std::pair<size_t, size_t>> branches_;  ///< Each with its scope.
  std::map<uint32_t, std::vector<Operand>> tables_;
};

}  // namespace

Body parse_body(const ModuleSyntax& module, const Function& function) {
  return BodyParser(module, function).parse();
}

}  // namespace fp8check::emulator::ptx
