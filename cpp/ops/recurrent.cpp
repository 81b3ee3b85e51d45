// The kernels run a layer's time loop. Its backward pass gives the gradient of every weighted sum,
// from which those of the input and the weights are one matrix product each.

#include "ops/recurrent.h"

#include "autograd/history.h"
#include "kernels/gemm.h"
#include "ops/creation.h"
#include "ops/join.h"
#include "ops/random.h"
#include "ops/reduction.h"
#include "ops/views.h"

namespace emery {
namespace {

// A node's inputs, and what it saves: the input, then the two states, then each direction's
// parameters. It saves the kernel's record and the steps' first rows in place of the states.
enum { kInput, kHidden, kMemory, kParameters, kRecord = kHidden, kFirstRows = kMemory };
enum { kInputWeight, kHiddenWeight, kInputBias, kHiddenBias, kPerDirection };

template <class T>
void parameter_gradients(const RecurrentShape& shape, bool from_zeros, Backward& pass,
                         int direction, const Tensor& grad_sums) {
  const int first = kParameters + direction * kPerDirection;
  const int64_t columns = shape.gates() * shape.hidden, width = shape.sums_width();
  const auto sums_at = [&](int64_t offset) {
    return grad_sums.alias({shape.rows, columns}, {width, 1},
                           direction * shape.rows * width + offset);
  };
  const Tensor of_input = sums_at(0), of_hidden = sums_at(shape.hidden_sums_offset());
  // From `rows` rows that start at `row`.
  const auto set_weight = [&](int index, const Tensor& sums, const T* operand, int64_t size,
                              int64_t stride, int64_t row, int64_t rows) {
    const Tensor grad = empty({columns, size}, sums.dtype());
    kernels<GemmKernels<T>>().gemm({columns,
                                    size,
                                    rows,
                                    {sums.data<T>() + row * width, 1, width},
                                    {operand + row * stride, stride, 1},
                                    grad.data<T>(),
                                    size});
    pass.set(index, grad);
  };
  if (pass.needs(first + kInputWeight)) {
    set_weight(first + kInputWeight, of_input, pass.saved(kInput).data<T>(), shape.inputs,
               shape.inputs, 0, shape.rows);
  }
  if (pass.needs(first + kHiddenWeight)) {
    // A first step from zeros adds nothing.
    const int64_t step = direction == 0 ? 0 : shape.steps - 1;
    const int64_t idle = from_zeros ? shape.first_row(step + 1) - shape.first_row(step) : 0;
    const T* record = pass.saved(kRecord).data<T>() + direction * shape.rows * shape.saved_width();
    set_weight(first + kHiddenWeight, of_hidden, record, shape.hidden, shape.saved_width(),
               direction == 0 ? idle : 0, shape.rows - idle);
  }
  Tensor total;
  if (pass.needs(first + kInputBias)) pass.set(first + kInputBias, total = sum(of_input, {0}));
  if (pass.needs(first + kHiddenBias)) {
    pass.set(first + kHiddenBias, total && shape.cell != Cell::gru ? total : sum(of_hidden, {0}));
  }
}

template <class T>
void backward(RecurrentShape shape, bool from_zeros, bool has_output, Backward& pass) {
  const Tensor record = pass.saved(kRecord), first_rows = pass.saved(kFirstRows);
  shape.first_rows = first_rows.data_or_null<int64_t>();
  const auto weight = [&](int direction, int which) {
    return packed(pass.saved(kParameters + direction * kPerDirection + which));
  };
  const auto gradient_for = [&](int input) {
    const Tensor grad =
        pass.needs(input) ? empty(pass.input_shape(input), record.dtype()) : Tensor();
    pass.set(input, grad);
    return grad.data_or_null<T>();
  };
  const Tensor grad_sums =
      empty({shape.directions, shape.rows, shape.sums_width()}, record.dtype());
  if (shape.rows > 0) {
    const int last = static_cast<int>(pass.node().outputs.size()) - 1;
    const Tensor grad_output = has_output ? packed(pass.grad(last)) : Tensor();
    const Tensor grad_hidden = packed(pass.grad(0));
    const Tensor grad_memory = shape.cell == Cell::lstm ? packed(pass.grad(1)) : Tensor();
    const Tensor forwards = weight(0, kHiddenWeight);
    const Tensor reversed = shape.directions == 2 ? weight(1, kHiddenWeight) : Tensor();
    kernels<RecurrentKernels<T>>().backward(
        shape, {{forwards.data<T>(), reversed.data_or_null<T>()},
                record.data<T>(),
                grad_output.data_or_null<T>(),
                {grad_hidden.data_or_null<T>(), grad_memory.data_or_null<T>()},
                {gradient_for(kHidden), gradient_for(kMemory)},
                grad_sums.data<T>()});
  } else {
    gradient_for(kHidden);
    gradient_for(kMemory);
  }

  T* const grad_input = gradient_for(kInput);
  for (int d = 0; d < shape.directions; ++d) {
    parameter_gradients<T>(shape, from_zeros, pass, d, grad_sums);
    if (!grad_input) continue;
    const T* sums = grad_sums.data<T>() + d * shape.rows * shape.sums_width();
    kernels<GemmKernels<T>>().gemm({shape.rows,
                                    shape.inputs,
                                    shape.gates() * shape.hidden,
                                    {sums, shape.sums_width(), 1},
                                    {weight(d, kInputWeight).template data<T>(), shape.inputs, 1},
                                    grad_input,
                                    shape.inputs,
                                    nullptr,
                                    d > 0});
  }
}

// One layer, whose arguments have been checked.
RecurrentResult run_layer(const RecurrentArguments& layer, const RecurrentShape& shape,
                          const Tensor& first_rows, const Dims& state_shape, bool has_output) {
  const DType dtype = layer.input.dtype();
  TensorVector inputs{contiguous(layer.input), layer.hidden, layer.memory};
  inputs.insert(inputs.end(), layer.weights.begin(), layer.weights.end());
  TensorVector operands(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) operands[i] = packed(inputs[i]);

  RecurrentResult result{{}, empty(state_shape, dtype)};
  if (shape.cell == Cell::lstm) result.memory = empty(state_shape, dtype);
  if (has_output) {
    Dims output_shape = layer.input.shape();
    output_shape.back() = shape.directions * shape.hidden;
    result.output = empty(output_shape, dtype);
  }
  const Tensor record = tracks_any(inputs)
                            ? empty({shape.directions, shape.rows, shape.saved_width()}, dtype)
                            : Tensor();
  with_real(dtype, [&]<class T>(T) {
    const auto operand = [&](int index) -> const T* { return operands[index].data_or_null<T>(); };
    RecurrentForward<T> pass{{},
                             operand(kInput),
                             {operand(kHidden), operand(kMemory)},
                             {result.hidden.data<T>(), result.memory.data_or_null<T>()},
                             result.output.data_or_null<T>(),
                             record.data_or_null<T>()};
    for (int d = 0, at = kParameters; d < shape.directions; ++d, at += kPerDirection) {
      pass.weights[d] = {operand(at + kInputWeight), operand(at + kHiddenWeight),
                         operand(at + kInputBias), operand(at + kHiddenBias)};
    }
    if (shape.rows > 0) kernels<RecurrentKernels<T>>().forward(shape, pass);
  });
  if (!record) return result;

  TensorVector outputs{result.hidden}, saved = inputs;
  if (result.memory) outputs.push_back(result.memory);
  if (result.output) outputs.push_back(result.output);
  saved[kRecord] = record;
  saved[kFirstRows] = first_rows;
  for (size_t at = kParameters; at < saved.size(); at += kPerDirection) {
    saved[at + kInputBias] = saved[at + kHiddenBias] = {};
  }
  record_fused(layer.op, outputs, inputs, saved,
               [shape, dtype, from_zeros = !layer.hidden, has_output](Backward& pass) {
                 with_real(dtype,
                           [&]<class T>(T) { backward<T>(shape, from_zeros, has_output, pass); });
               });
  return result;
}

// Checks the types, and finds the sizes that the first weights imply.
RecurrentShape sizes_of(const RecurrentArguments& arguments, int64_t directions) {
  const char* op = arguments.op;
  const Tensors& weights = arguments.weights;
  EMERY_CHECK(!weights.empty() && weights.size() % (directions * kPerDirection) == 0, op,
              ": needs two weights and two biases for each layer and direction, but got ",
              weights.size(), " tensors");
  for (size_t i = 0; i < weights.size(); ++i) {
    EMERY_CHECK(i % kPerDirection >= kInputBias || (weights[i] && weights[i].ndim() == 2), op,
                ": every weight must be a matrix");
    common_real_type(op, {arguments.input, weights[i]});
  }
  common_real_type(op, {arguments.input, arguments.hidden, arguments.memory});
  EMERY_CHECK(arguments.cell == Cell::lstm || !arguments.memory, op, ": has only one state");
  const int64_t inputs = weights[kInputWeight].size(1), hidden = weights[kHiddenWeight].size(1);
  EMERY_CHECK(inputs > 0 && hidden > 0, op,
              ": the input and hidden sizes must be positive, but are ", inputs, " and ", hidden);
  EMERY_CHECK(arguments.input.size(-1) == inputs, op, ": the weights expect ", inputs,
              " features, but the input ", arguments.input.shape(), " has ",
              arguments.input.size(-1));
  return {arguments.cell, inputs, hidden, directions};
}

void check_weights(const char* op, const RecurrentShape& shape, Tensors weights) {
  const int64_t columns = shape.gates() * shape.hidden;
  const Dims expected[kPerDirection] = {
      {columns, shape.inputs}, {columns, shape.hidden}, {columns}, {columns}};
  for (size_t i = 0; i < weights.size(); ++i) {
    EMERY_CHECK(!weights[i] || weights[i].shape() == expected[i % kPerDirection], op,
                ": needs a parameter of shape ", expected[i % kPerDirection], ", but got ",
                weights[i].shape());
  }
}

void check_states(const RecurrentArguments& arguments, const Dims& expected) {
  for (const Tensor* state : {&arguments.hidden, &arguments.memory}) {
    EMERY_CHECK(!*state || state->shape() == expected, arguments.op,
                ": the initial state must have shape ", expected, ", but has shape ",
                state->shape());
  }
}

// The running total of the batch sizes, from zero.
Tensor first_rows_of(const char* op, const Tensor& batch_sizes, int64_t rows) {
  EMERY_CHECK(batch_sizes.ndim() == 1 && batch_sizes.dtype() == DType::Int64, op,
              ": batch_sizes must be a vector of int64, but is ", batch_sizes.dtype(), " of shape ",
              batch_sizes.shape());
  const Tensor sizes = packed(batch_sizes), result = empty({sizes.numel() + 1}, DType::Int64);
  const int64_t* size = sizes.data<int64_t>();
  int64_t* first = result.data<int64_t>();
  first[0] = 0;
  for (int64_t step = 0; step < sizes.numel(); ++step) {
    EMERY_CHECK(size[step] > 0 && size[step] <= (step ? size[step - 1] : rows), op,
                ": batch_sizes must be positive, never rise and add up to the data's ", rows,
                " rows, but step ", step, " has ", size[step]);
    first[step + 1] = first[step] + size[step];
  }
  EMERY_CHECK(first[sizes.numel()] == rows, op, ": batch_sizes adds up to ", first[sizes.numel()],
              ", but the data has ", rows, " rows");
  return result;
}

}  // namespace

RecurrentResult recurrent_layers(const RecurrentArguments& arguments, const Tensor& batch_sizes,
                                 bool bidirectional, double dropout_probability) {
  const char* op = arguments.op;
  const Tensor& input = arguments.input;
  EMERY_CHECK(!batch_sizes || input.ndim() == 2, op,
              ": packed data must have 2 dimensions, but has shape ", input.shape());
  EMERY_CHECK_AS(Value, input.ndim() == 2 || input.ndim() == 3, op,
                 ": the input must have 2 or 3 dimensions, but has shape ", input.shape());
  RecurrentShape shape = sizes_of(arguments, bidirectional ? 2 : 1);
  shape.rows = input.numel() / shape.inputs;
  const Tensor first_rows = batch_sizes ? first_rows_of(op, batch_sizes, shape.rows) : Tensor();
  shape.first_rows = first_rows.data_or_null<int64_t>();
  shape.steps = batch_sizes ? batch_sizes.numel() : input.size(0);
  EMERY_CHECK(shape.steps > 0, op, ": the sequences must have at least one step");
  shape.batch = batch_sizes ? shape.first_rows[1] : shape.rows / shape.steps;

  const int64_t per_layer = shape.directions * kPerDirection;
  const int64_t layers = static_cast<int64_t>(arguments.weights.size()) / per_layer;
  Dims state_shape{layers * shape.directions, shape.hidden};
  if (batch_sizes || input.ndim() == 3) state_shape.insert(1, shape.batch);
  check_states(arguments, state_shape);
  state_shape[0] = shape.directions;

  Tensor output = input;
  TensorVector hidden, memory;
  for (int64_t layer = 0; layer < layers; ++layer) {
    const auto own = [&](const Tensor& state) {
      return state && layers > 1 ? narrow(state, 0, layer * shape.directions, shape.directions)
                                 : state;
    };
    const Tensors weights = arguments.weights.subspan(layer * per_layer, per_layer);
    check_weights(op, shape, weights);
    if (layer > 0 && dropout_probability != 0) output = dropout(output, dropout_probability);
    const RecurrentResult result =
        run_layer({op, shape.cell, output, own(arguments.hidden), own(arguments.memory), weights},
                  shape, first_rows, state_shape, true);
    if (layers == 1) return result;
    output = result.output;
    hidden.push_back(result.hidden);
    if (result.memory) memory.push_back(result.memory);
    shape.inputs = shape.directions * shape.hidden;
  }
  return {output, cat(hidden, 0), memory.empty() ? Tensor() : cat(memory, 0)};
}

RecurrentResult recurrent_cell(const RecurrentArguments& arguments) {
  for (const Tensor* tensor : {&arguments.input, &arguments.hidden, &arguments.memory}) {
    EMERY_CHECK_AS(Value, !*tensor || tensor->ndim() == 1 || tensor->ndim() == 2, arguments.op,
                   ": the input and the state must have 1 or 2 dimensions, but got shape ",
                   tensor->shape());
  }
  RecurrentShape shape = sizes_of(arguments, 1);
  EMERY_CHECK(arguments.weights.size() == kPerDirection, arguments.op, ": has only one layer");
  check_weights(arguments.op, shape, arguments.weights);
  shape.steps = 1;
  shape.rows = shape.batch = arguments.input.numel() / shape.inputs;
  Dims state_shape = arguments.input.shape();
  state_shape.back() = shape.hidden;
  check_states(arguments, state_shape);
  return run_layer(arguments, shape, {}, state_shape, false);
}

}  // namespace emery
