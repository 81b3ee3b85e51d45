#include "kernels/conv.h"

#include "case.h"

namespace emery::bench {
namespace {

// A square filter on square images, or with `one_axis` on sequences.
struct Layer {
  const char* group;
  int64_t batch, inputs, outputs, size, kernel;
  int64_t stride = 1, padding = 0, dilation = 1, groups = 1;
  bool one_axis = false;

  ConvShape shape() const {
    const int64_t output = (size + 2 * padding - dilation * (kernel - 1) - 1) / stride + 1;
    const WindowAxis axis{size, output, kernel, stride, padding, dilation};
    return {batch, inputs, outputs, groups, one_axis ? WindowAxis{1, 1, 1, 1, 0, 1} : axis, axis};
  }

  std::string name() const {
    using std::to_string;
    return std::string(group) + "/" + to_string(batch) + "x" + to_string(inputs) + "x" +
           to_string(size) + "-" + to_string(outputs) + "k" + to_string(kernel) + "s" +
           to_string(stride);
  }
};

// The operations counted are those of direct convolution, so Winograd can exceed the FMA limit.
void add_cases(const Layer& layer, std::vector<Case>& all) {
  const ConvShape s = layer.shape();
  const int64_t filter = s.in_channels / s.groups * s.rows.kernel * s.columns.kernel;
  const int64_t inputs = s.batch * s.in_channels * s.rows.input * s.columns.input;
  const int64_t outputs = s.batch * s.out_channels * s.rows.output * s.columns.output;
  const int64_t weights = s.out_channels * filter;

  const auto add = [&](const char* pass, auto call) {
    const auto prepare = [=]() -> Call {
      return [=, x = random_array<float>(inputs), w = random_array<float>(weights),
              b = random_array<float>(s.out_channels),
              y = random_array<float>(outputs)] { call(x.get(), w.get(), b.get(), y.get()); };
    };
    all.push_back({layer.name() + "-" + pass, 2.0 * outputs * filter,
                   1.0 * (inputs + weights + outputs) * sizeof(float), false, prepare});
  };
  const ConvKernels<float> conv = kernels<ConvKernels<float>>();
  add("forward", [=](float* x, float* w, float* b, float* y) { conv.forward(s, x, w, b, y); });
  add("input",
      [=](float* x, float* w, float*, float* y) { conv.input_gradient(s, y, w, nullptr, x); });
  add("weight",
      [=](float* x, float* w, float* b, float* y) { conv.weight_gradient(s, y, x, w, b); });
}

// Shapes are named batch x inputs x size - outputs, kernel and stride.
std::vector<Case> cases() {
  const Layer layers[] = {
      {"cnn", 64, 1, 32, 28, 3},
      {"cnn", 64, 32, 64, 26, 3},
      {"cnn", 64, 32, 64, 14, 3, 1, 1},
      {"cnn", 32, 32, 64, 14, 5, 1, 2},
      {"digits", 32, 1, 32, 8, 3, 1, 1},
      {"digits", 32, 32, 64, 8, 3, 1, 1},
      {"resnet", 64, 3, 32, 32, 3, 1, 1},
      {"resnet", 64, 32, 32, 32, 3, 1, 1},
      {"resnet", 64, 32, 64, 32, 3, 2, 1},
      {"resnet", 64, 32, 64, 32, 1, 2},
      {"resnet", 64, 64, 64, 16, 3, 1, 1},
      {"resnet", 64, 128, 128, 8, 3, 1, 1},
      {"single", 1, 32, 32, 256, 3, 1, 1},
      {"single", 1, 512, 512, 7, 3, 1, 1},
      {"strided", 4, 3, 64, 224, 7, 2, 3},
      {"strided", 32, 64, 128, 16, 4, 2, 1},
      {"pointwise", 16, 64, 256, 28, 1},
      {"odd", 32, 20, 50, 19, 3, 1, 1},
      {"dilated", 4, 64, 64, 32, 3, 1, 2, 2},
      {"grouped", 16, 128, 128, 14, 3, 1, 1, 1, 32},
      {"depthwise", 16, 96, 96, 56, 3, 1, 1, 1, 96},
      {"sequence", 16, 64, 64, 1000, 3, 1, 1, 1, 1, true},
  };
  std::vector<Case> all;
  for (const Layer& layer : layers) add_cases(layer, all);
  return all;
}

const Family family("conv", cases);

}  // namespace
}  // namespace emery::bench
