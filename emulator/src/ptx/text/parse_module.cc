// The top level of a module. Bodies are only stepped over, since few of them may be wanted.
#include <fmt/core.h>

#include "ptx/text/declarations.h"

namespace fp8check::emulator::ptx {
namespace {

constexpr size_t kMaxParameters = 32'768;

std::vector<Variable> parse_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.take("(")) return parameters;
  while (!lexer.take(")")) {
    if (!parameters.empty()) lexer.expect(",");
    if (parameters.size() == kMaxParameters) lexer.refuse("it has too many parameters");
    lexer.expect(".param");
    parameters.push_back(parse_variable(lexer, Space::parameter));
  }
  return parameters;
}

Dims parse_dims(Lexer& lexer) {
  Dims dims{1, 1, 1};
  for (uint32_t& size : dims) {
    size = lexer.expect_count(1 << 20, "a size");
    if (!lexer.take(",")) break;
  }
  return dims;
}

void parse_function(Lexer& lexer, bool is_kernel, ModuleSyntax& module) {
  Function function{.is_kernel = is_kernel};
  function.results = parse_parameters(lexer);
  function.name = lexer.expect_name();
  function.parameters = parse_parameters(lexer);
  while (lexer.sees(Token::Kind::modifier)) {
    const std::string_view directive = lexer.next().text;
    if (directive == ".pragma") {
      lexer.next();
      lexer.expect(";");
    } else if (lexer.sees(Token::Kind::number)) {
      const Dims dims = parse_dims(lexer);
      if (directive == ".reqntid") function.signature.block = dims;
      if (directive == ".reqnctapercluster") function.signature.cluster = dims;
      if (directive == ".maxntid")
        function.signature.max_threads =
            std::min(int64_t{1024}, int64_t{dims[0]} * dims[1] * dims[2]);
    }
  }
  function.line = lexer.peek().line;
  if (!lexer.take(";")) function.body = lexer.skip_braces();
  Function& kept = module.functions[function.name];
  if (kept.body.empty()) kept = std::move(function);
}

void parse_file(Lexer& lexer, ModuleSyntax& module) {
  const auto number = static_cast<int>(lexer.expect_count(1 << 20, "a file's number"));
  if (!lexer.sees(Token::Kind::string)) lexer.refuse_token("a file's name");
  // Clang may give the folder and the name apart.
  for (std::string_view name; lexer.sees(Token::Kind::string);) {
    name = lexer.next().text;
    module.files[number] = name.substr(1, name.size() - 2);
  }
  while (lexer.take(",")) lexer.next();
}

}  // namespace

ModuleSyntax parse_module(std::string_view text) {
  if (text.size() > kMaxTextBytes)
    throw Unreadable(fmt::format("the PTX has over {} MiB", kMaxTextBytes >> 20));
  ModuleSyntax module;
  Lexer lexer(text, 1);
  if (!lexer.sees(".version")) lexer.refuse_token("'.version'");
  while (!lexer.sees(Token::Kind::end)) {
    if (lexer.take(".visible") || lexer.take(".extern") || lexer.take(".weak") ||
        lexer.take(".common") || lexer.take(";")) {
      continue;
    }
    if (lexer.take(".version") || lexer.take(".target") || lexer.take(".pragma") ||
        lexer.take(".alias")) {
      do lexer.next();
      while (lexer.take(","));
    } else if (lexer.take(".address_size")) {
      lexer.expect("64");
    } else if (lexer.take(".file")) {
      parse_file(lexer, module);
    } else if (lexer.take(".section")) {
      while (lexer.sees(Token::Kind::modifier)) lexer.next();
      lexer.skip_braces();
    } else if (lexer.sees(".entry") || lexer.sees(".func")) {
      parse_function(lexer, lexer.next().text == ".entry", module);
    } else if (const std::optional<Space> space = take_space(lexer)) {
      Variable variable = parse_variable(lexer, *space);
      lexer.expect(";");
      module.variables[variable.name] = std::move(variable);
    } else {
      lexer.refuse_token("a declaration");
    }
  }
  return module;
}

}  // namespace fp8check::emulator::ptx
