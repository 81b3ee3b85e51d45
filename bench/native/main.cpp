#include <algorithm>
#include <cstdio>
#include <exception>
#include <string_view>

#include "core/error.h"
#include "core/isa.h"
#include "core/parallel.h"
#include "measure.h"

namespace emery::bench {
namespace {

constexpr char kUsage[] = R"(usage: emery_bench [options] [FILTER...]

Times Emery's kernels against this machine's arithmetic and memory limits. A case runs if its
family/name contains any FILTER. EMERY_ISA chooses the instruction set.

  --list        name the cases without running them
  --peaks       measure only the FMA peaks
  --json        print one JSON object a line: the machine, then each case
  --seconds S   time spent on each case (0.1)
  --threads N   threads to use (all)
)";

constexpr double kBeyondCaches = 256 << 20;

struct Options {
  std::vector<std::string> filters;
  bool help = false, list = false, peaks = false, json = false;
  double seconds = 0.1;

  bool selects(const std::string& name) const {
    return filters.empty() || std::ranges::any_of(filters, [&](const std::string& filter) {
             return name.find(filter) != std::string::npos;
           });
  }
};

Options parse(int count, char** arguments) {
  Options options;
  for (int i = 1; i < count; ++i) {
    const std::string_view argument = arguments[i];
    const auto number = [&] {
      const double value = ++i < count ? std::atof(arguments[i]) : 0;
      EMERY_CHECK(value > 0, argument, " needs a positive number");
      return value;
    };
    if (argument == "--help") {
      options.help = true;
    } else if (argument == "--list") {
      options.list = true;
    } else if (argument == "--peaks") {
      options.peaks = true;
    } else if (argument == "--json") {
      options.json = true;
    } else if (argument == "--seconds") {
      options.seconds = number();
    } else if (argument == "--threads") {
      set_thread_count(static_cast<int>(number()));
    } else {
      EMERY_CHECK(!argument.starts_with('-'), "unknown option ", argument, "; see --help");
      options.filters.emplace_back(argument);
    }
  }
  return options;
}

std::vector<Case> select_cases(const Options& options) {
  std::vector<Case> selected;
  for (const Family* family : Family::all()) {
    for (Case& one : family->cases()) {
      one.name = family->name + "/" + one.name;
      if (options.selects(one.name)) selected.push_back(std::move(one));
    }
  }
  EMERY_CHECK(!selected.empty(), "no case matches; see --list");
  return selected;
}

void report_machine(const Options& options) {
  const std::string isa(name_of(active_isa()));
  std::printf(options.json
                  ? R"({"isa": "%s", "threads": %d, "float32_gflops": %.1f, "float64_gflops": %.1f)"
                  : "%s, %d threads: FMA peak %.1f GFLOP/s in float32 and %.1f in float64",
              isa.c_str(), thread_count(), fma_peak(false) / 1e9, fma_peak(true) / 1e9);
  if (!options.peaks) {
    std::printf(options.json ? R"(, "memory_gbps": %.1f)" : ", memory %.1f GB/s",
                bandwidth(kBeyondCaches) / 1e9);
  }
  std::puts(options.json ? "}" : "");
}

// A case's limit is the longer of the times that its arithmetic and its traffic would take alone.
// Clock speeds drift within seconds, so both are measured again beside each case.
void report_case(const Case& one, const Options& options) {
  const double seconds = median_seconds(one.prepare(), options.seconds);
  const double arithmetic = one.flops / fma_peak(one.float64);
  const double traffic = one.bytes ? one.bytes / bandwidth(std::min(one.bytes, kBeyondCaches)) : 0;
  const double share = std::max(arithmetic, traffic) / seconds;
  const char* limit = traffic > arithmetic ? "memory" : "FMA";
  if (options.json) {
    std::printf(R"({"case": "%s", "seconds": %.4g, "gflops": %.4g, "share": %.3f, "limit": "%s"})",
                one.name.c_str(), seconds, one.flops / seconds / 1e9, share, limit);
  } else {
    std::printf("%-44s %12.3f us", one.name.c_str(), seconds * 1e6);
    if (share > 0) {
      std::printf(" %7.1f GFLOP/s %4.0f%% of %s", one.flops / seconds / 1e9, 100 * share, limit);
    }
  }
  std::puts("");
  std::fflush(stdout);
}

void run(const Options& options) {
  if (options.help) {
    std::fputs(kUsage, stdout);
    return;
  }
  const std::vector<Case> cases = options.peaks ? std::vector<Case>{} : select_cases(options);
  if (options.list) {
    for (const Case& one : cases) std::puts(one.name.c_str());
    return;
  }
  report_machine(options);
  for (const Case& one : cases) report_case(one, options);
}

}  // namespace
}  // namespace emery::bench

int main(int count, char** arguments) {
  try {
    emery::bench::run(emery::bench::parse(count, arguments));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "emery_bench: %s\n", error.what());
    return 1;
  }
}
