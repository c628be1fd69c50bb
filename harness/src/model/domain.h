// The cases that a kernel says it takes, as a line of terms on the keys of a case:
//
//   k%16 m>=1 out.type=bf16,f32 *.offset=0 (scaling=tensor | scaling=block k%128)
//
// docs/your-kernel.md describes the language.
#pragma once

#include "base/random.h"
#include "model/key.h"

namespace fp8check::harness {

class Limits {
 public:
  static constexpr size_t kMaxLength = 4096;
  static constexpr size_t kMaxAlternatives = 256;

  /// A term of `usual` holds unless `declared` lists values for its key, and one of `always` holds
  /// whatever it says. Throws InputError if `declared` is malformed or admits no case.
  Limits(Operation operation, std::string_view declared, std::string_view usual,
         std::string_view always);

  /// The terms that keep the case out, or nothing if it is inside.
  [[nodiscard]] std::string objection(const Case& c) const;
  /// Moves a generated case inside or, now and then, just past one declared term.
  void steer(Case& c, Random& random) const;
  /// The case inside that differs from `wanted` in the fewest keys.
  [[nodiscard]] Case nearest(const Case& wanted) const;

  struct Term {
    enum class Kind : uint8_t { one_of, multiple, at_least, at_most };

    const Key* key;
    Kind kind;
    std::vector<int64_t> values;
    std::string text;
    bool is_declared = false;
  };
  using Terms = std::vector<Term>;

 private:
  void step_outside(Case& c, const Terms& terms, Random& random) const;

  Terms usual_;
  std::vector<Terms> alternatives_;
  Case example_;
  bool tries_outside_ = true;
};

/// Each way to choose among the alternatives of `text`. Throws InputError.
std::vector<Limits::Terms> parse_terms(Operation operation, std::string_view text);

}  // namespace fp8check::harness
