// An Operation is all that the harness knows of one kind of kernel. Each has a folder under ops/.
// docs/architecture.md says how to add one.
#pragma once

#include <variant>

#include "base/safetensors.h"
#include "model/common_keys.h"
#include "model/outcome.h"
#include "model/reading.h"

namespace fp8check::harness {

class Domain;

using Objection = std::optional<std::string>;

/// By the name of a size, the sizes at whose multiples a kernel changes its behaviour, rising.
using Edges = std::map<std::string, std::vector<int64_t>, std::less<>>;

/// A run counts its cases in each class, to show what it reached and what it did not.
struct CaseClass {
  std::string group;
  std::string name;
  std::function<bool(const Case&)> holds;
};

/// What to ask a kernel that declares no domain.
struct Questions {
  /// One variant of the kernel, such as that for row scales.
  struct Variant {
    std::string settings;
    std::string further_terms = {};
  };
  struct Choice {
    std::string key;
    std::vector<std::string> values;
  };

  /// Easy numbers, and sizes that are whole tiles. The sizes all differ, so that no tensor fits in
  /// another's place.
  std::string start;
  std::vector<Variant> variants = {{""}};
  /// The first two are tried in every combination, until a case is accepted.
  std::vector<Choice> choices = {};
  /// Asked only of a kernel that refuses all of `variants`, since another might misread them.
  std::vector<Variant> rare_variants = {};
};

/// An argument of a Python function that is no tensor. The function gets it only if it names it.
struct PythonOption {
  std::string name;
  /// A function that does not name the option refuses a case where it is true.
  std::function<std::variant<bool, std::string>(const Case&)> value;
};

/// How other people's kernels meet an operation. Terms are in the language of domains.
struct Interface {
  std::string always = {};  ///< Terms for what plug-ins and Python are not offered.
  std::string usual = {};   ///< Terms that hold unless a domain says otherwise.
  /// So do these, in a domain that was declared: its author may not have known of their keys.
  std::string implied = {};
  Edges edges;  ///< Their tiles are unknown, so these are the ones that kernels have.
  Questions questions;
  std::vector<PythonOption> python_options = {};
  /// By keyword: for a function that names it, the terms that take the place of usual ones, so that
  /// the argument is exercised.
  std::map<std::string, std::string> terms_if_named = {};
  /// Likewise for a function that does not name it.
  std::map<std::string, std::string> terms_unless_named = {};
  /// Keys of which another value means another kernel, whatever else agrees.
  std::vector<std::string> variant_keys = {};
  /// Where two settings mean the same call, picks the one that domains speak of.
  std::function<void(Case&)> normalize = [](Case& /*c*/) {};
  /// Cases that show how a kernel rounds, which a run starts with.
  std::function<std::vector<Case>(const Domain&)> probes;
  /// `held_to` names an Arithmetic or a Convention. If it is empty, the judge finds one.
  std::function<ProbingJudge(const std::shared_ptr<const Domain>&, const std::string& held_to)>
      make_judge;
};

/// A result file that has been read, and not yet judged.
struct StoredResult {
  std::string description;
  std::vector<std::string> ignored;  ///< Tensors that play no part.
  int64_t elements = 0;
  std::function<Judgement()> judge;  ///< It views the file.
  /// The verdict on a small part. With this, other readings of a file can be tried.
  std::function<Verdict()> glance = {};
  bool has_no_single_answer = false;  ///< As in Operation.
};

/// The size that a kernel walks in tiles, and so may forget the end of.
struct Tail {
  std::string key;
  std::string noun;  ///< Such as "the last K tile".
};

/// Sizes of one kind, such as those of a model's weights.
struct SizeGroup {
  std::string name;
  /// Each has a number for each of the operation's sizes, in their order.
  std::vector<Shape> sizes = {};
  /// The first is tried in every variant and configuration of a kernel.
  bool meets_each_choice = false;
};

struct Operation {
  std::string name;
  /// Its sizes and options. `with_derived_keys` adds the rest.
  Keys keys;
  /// Why a case makes no sense. The placement of its tensors has been checked.
  std::function<Objection(const Case&)> objection = [](const Case& /*c*/) { return Objection(); };
  /// It may read the operation's own keys alone. The first is an input. The digest of a call takes
  /// the outputs in this order.
  std::function<std::vector<TensorSpec>(const Case&)> tensors;
  /// The values of each input, and of each output that does not start as poison. A stored case
  /// line must keep these bytes.
  std::function<Matrices(const Case&)> inputs;
  std::function<Judgement(const CallResult&, const Rules&)> judge;
  /// Roughly how long a case takes to check, in multiplications.
  std::function<double(const Case&)> work;
  Tail tail;
  /// The sizes that it meets in use. Each size in turn is made long without being listed.
  std::function<std::vector<SizeGroup>(bool is_gpu)> production_sizes = {};
  /// Beside those that its keys give.
  std::vector<CaseClass> classes = {};
  /// If `values=revealing` shows its Arithmetic: such a case in a few words.
  std::function<std::string(const Case&)> describe_probe = {};
  Interface interface;
  /// Nothing if the file is another operation's. Throws InputError. A failure of an operation that
  /// has this is saved as a result file, with each tensor under its name.
  std::function<std::optional<StoredResult>(const Safetensors&, const std::string& held_to)>
      read_result = {};
  /// Shows the visitor each way in which its author may have meant a file.
  std::function<void(const Safetensors&, const ReadingVisitor&)> for_each_reading = {};
  /// Its judge has only intervals, so `bounded` is the best verdict, and passes.
  bool has_no_single_answer = false;
};

/// Adds the keys that place its tensors, and the common ones.
Operation with_derived_keys(Operation operation);

/// Why the case makes no sense or passes a limit; nothing if it is sound.
Objection objection_to(const Case& c);

inline double work_of(const Case& c) { return c.operation().work(c); }
/// The bytes of its tensors, padding left out.
double bytes_of(const Case& c);

/// For an operation's `work`: the size in whole tiles, and one tile at least.
double in_whole_tiles(int64_t size, int64_t tile);

}  // namespace fp8check::harness
