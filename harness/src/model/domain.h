// The cases that a kernel says it takes, as a line of terms on the keys of a case:
//
//   k%16 m>=1 out.type=bf16,f32 *.offset=0 (scaling=tensor | scaling=block k%128)
//
// docs/your-kernel.md describes the language.
#pragma once

#include "model/operation.h"

namespace fp8check::harness {

class Domain {
 public:
  static constexpr size_t kMaxLength = 4096;
  static constexpr size_t kMaxAlternatives = 256;

  /// `defaults` has the kernel's keys. A term may also name one of `other_keys`, which then has its
  /// fallback. A term of `usual` holds unless `declared` lists values for its key, and one of the
  /// operation's usual ones unless either does. Those of `withheld` always hold. Throws InputError
  /// if `declared` is malformed or admits no case.
  Domain(const Case& defaults, std::string_view declared, const std::string& usual = "",
         const Keys& other_keys = {}, const std::string& withheld = "");

  [[nodiscard]] const std::string& declared() const { return declared_; }
  [[nodiscard]] const Case& defaults() const { return defaults_; }

  /// The terms that keep the case out, or nothing if it is inside.
  [[nodiscard]] std::string terms_broken_by(const Case& c) const;
  /// Of those, the ones that no kernel can lift, because the interface offers no more.
  [[nodiscard]] std::string interface_terms_broken_by(Case c) const;
  /// Whether some term of every alternative keeps the key from having this value.
  [[nodiscard]] bool excludes(std::string_view key, int64_t number) const;

  /// False if it is `unchecked`.
  [[nodiscard]] bool tries_outside() const { return tries_outside_; }

  /// Moves a generated case inside or, now and then, just past one declared term.
  void steer(Case& c, Random& random) const;
  /// The case inside that differs from `wanted` in the fewest keys.
  [[nodiscard]] Case nearest(const Case& wanted) const;

  /// On a list, it holds of every number.
  struct Term {
    enum class Kind : uint8_t { one_of, multiple, at_least, at_most };

    KeyPtr key;
    Kind kind;
    std::vector<int64_t> values;
    std::string text;
    bool is_declared = false;

    [[nodiscard]] bool admits(int64_t number) const;
  };
  using Terms = std::vector<Term>;

 private:
  void step_outside(Case& c, const Terms& terms, Random& random) const;

  std::string declared_;
  Case defaults_;
  Terms usual_;
  Terms always_;
  std::vector<Terms> alternatives_;
  Case example_;
  bool tries_outside_ = true;
};

/// Each way to choose among the alternatives of `text`, on the keys of `c`. Throws InputError.
std::vector<Domain::Terms> parse_terms(const Case& c, std::string_view text);

}  // namespace fp8check::harness
