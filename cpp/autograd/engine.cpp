#include "autograd/engine.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "autograd/history.h"
#include "autograd/support.h"
#include "core/host.h"

namespace emery {
namespace {

constexpr int kNodesPerSignalCheck = 256;

// Makes any later attempt to differentiate a fused rule's results an error.
void forbid_second_derivative(Node& node, TensorVector& results, Tensors grads) {
  Ref<Node> guard = new RuleNode(node.name, [](Backward& pass) {
    EMERY_FAIL(Runtime, "backward: the gradient of ", pass.node().name,
               " cannot be differentiated a second time");
  });
  guard->inputs = node.inputs;
  TensorVector guarded;
  for (Tensor& result : results) {
    if (result) guarded.push_back(result = result.alias());
  }
  connect(std::move(guard), guarded, grads, {});
}

// What is to follow one pass. While it lives, it is the one that `after_backward` adds to.
struct Sequel {
  Sequel() : outer(std::exchange(innermost, this)) {}
  ~Sequel() { innermost = outer; }

  static inline thread_local Sequel* innermost = nullptr;
  Sequel* const outer;
  std::vector<std::pair<const void*, std::function<void()>>> actions;
};

// One walk through a graph, from its newest node to its oldest. It keeps no state in the nodes, so
// a hook or custom Function may start another.
class Walk {
 public:
  Walk(Tensors targets, BackwardOptions options, bool fill_grad)
      : options_(options), fill_grad_(fill_grad), captured_(targets.size()) {
    for (const Tensor& target : targets) {
      EMERY_CHECK(requires_grad(target), "grad: one of the inputs does not require grad");
      target_edges_.push_back(gradient_edge(target));
      targets_at_.emplace(target_edges_.back().node.get(), target_edges_.size() - 1);
    }
  }

  TensorVector run(Tensors roots, Tensors seeds) {
    EMERY_CHECK(roots.size() == seeds.size(), "backward: got ", roots.size(), " outputs but ",
                seeds.size(), " gradients");
    const GradMode mode(options_.create_graph);
    for (size_t i = 0; i < roots.size(); ++i) seed(roots[i], seeds[i]);
    if (!targets_at_.empty()) find_useful_nodes();
    for (int count = 1; !waiting_.empty(); ++count) {
      auto newest = waiting_.extract(std::prev(waiting_.end()));
      visit(*newest.mapped().node, newest.mapped().grads);
      if (count % kNodesPerSignalCheck == 0 && host.raise_pending_signals) {
        host.raise_pending_signals();
      }
    }
    return std::move(captured_);
  }

 private:
  struct Waiting {
    Ref<Node> node;
    TensorVector grads;
  };

  void seed(const Tensor& root, const Tensor& grad) {
    const Edge edge = gradient_edge(root);
    EMERY_CHECK(edge, "backward: the tensor does not require grad and has no grad_fn");
    if (grad) {
      EMERY_CHECK(grad.shape() == root.shape(), "backward: the output has shape ", root.shape(),
                  ", but its gradient has shape ", grad.shape());
      return deliver("backward", edge, grad);
    }
    EMERY_CHECK(
        root.numel() == 1,
        "backward: a gradient can be implied only for scalar outputs, but this one has shape ",
        root.shape(), "; reduce it with sum() or mean(), or pass a gradient");
    const Tensor one = empty(root.shape(), compute_type(root.dtype()));
    with_real(one.dtype(), [&]<class T>(T) { *one.data<T>() = 1; });
    deliver("backward", edge, one);
  }

  void deliver(const char* sender, const Edge& edge, Tensor grad) {
    const Node::Output& expected = edge.node->outputs[edge.index];
    if (grad.shape() != expected.shape || grad.dtype() != expected.dtype) {
      EMERY_CHECK(broadcasts_to(expected.shape, grad.shape()), "backward: ", sender,
                  " returned a gradient of shape ", grad.shape(), " for an input of shape ",
                  expected.shape);
      grad = support::conform(grad, expected.shape, expected.dtype);
    }
    Waiting& waiting = waiting_[edge.node->sequence];
    if (!waiting.node) waiting = {edge.node, TensorVector(edge.node->outputs.size())};
    Tensor& total = waiting.grads[edge.index];
    total = total ? support::add(std::move(total), grad) : std::move(grad);
  }

  // Finds the nodes that have a target among their ancestors; the others need not run.
  void find_useful_nodes() {
    uint64_t oldest = UINT64_MAX;
    for (const Edge& edge : target_edges_) oldest = std::min(oldest, edge.node->sequence);
    std::vector<Node*> reached;
    std::unordered_set<Node*> seen;
    const auto reach = [&](Node* node) {
      if (node && node->sequence > oldest && seen.insert(node).second) reached.push_back(node);
    };
    for (const auto& [sequence, waiting] : waiting_) reach(waiting.node.get());
    for (size_t i = 0; i < reached.size(); ++i) {
      for (const Edge& input : reached[i]->inputs) reach(input.node.get());
    }
    std::sort(reached.begin(), reached.end(),
              [](Node* a, Node* b) { return a->sequence < b->sequence; });
    for (Node* node : reached) {
      for (const Edge& input : node->inputs) {
        if (is_wanted(input)) useful_.insert(node);
      }
    }
  }

  bool is_wanted(const Edge& edge) const {
    Node* node = edge.node.get();
    return node && (targets_at_.empty() || targets_at_.contains(node) || useful_.contains(node));
  }

  void visit(Node& node, TensorVector& grads) {
    const Tensor* leaf = leaf_of(node);
    for (size_t i = 0; i < grads.size(); ++i) {
      if (!grads[i]) continue;
      if (const Ref<Hook> hook = leaf ? (*leaf)->leaf_hook : node.outputs[i].hook) {
        grads[i] = (*hook)(grads[i]);
      }
      if (node.outputs[i].retainer && fill_grad_)
        accumulate_grad(node.outputs[i].retainer, grads[i]);
    }
    if (!targets_at_.empty()) {
      const auto [first, last] = targets_at_.equal_range(&node);
      for (auto at = first; at != last; ++at) {
        captured_[at->second] = grads[target_edges_[at->second].index];
      }
      if (useful_.contains(&node)) propagate(node, grads);
    } else if (!leaf) {
      propagate(node, grads);
    } else if ((*leaf)->leaf_requires_grad) {
      accumulate_grad(*leaf, std::move(grads[0]));
    }
  }

  void propagate(Node& node, TensorVector& grads) {
    const size_t count = node.inputs.size();
    wanted_.resize(count);
    for (size_t i = 0; i < count; ++i) wanted_[i] = is_wanted(node.inputs[i]);
    results_.clear();
    results_.resize(count);
    Backward pass(node, grads, results_, wanted_);
    if (options_.create_graph && !node.twice_differentiable) {
      {
        const GradMode untracked(false);
        node.backward(pass);
      }
      forbid_second_derivative(node, results_, grads);
    } else {
      node.backward(pass);
    }
    // Letting go early lets the sums below, and the next node, reuse this memory.
    grads.clear();
    if (!options_.retain_graph) release_saved(node);
    for (size_t i = 0; i < count; ++i) {
      if (wanted_[i] && results_[i]) deliver(node.name, node.inputs[i], std::move(results_[i]));
    }
  }

  static void release_saved(Node& node) {
    for (Node::Saved& kept : node.saved) {
      node.saved_released |= static_cast<bool>(kept.value);
      kept = {};
    }
  }

  const BackwardOptions options_;
  const bool fill_grad_;
  std::map<uint64_t, Waiting, std::less<>, PoolAllocator<std::pair<const uint64_t, Waiting>>>
      waiting_;
  PoolVector<Edge> target_edges_;
  std::unordered_multimap<Node*, size_t> targets_at_;
  std::unordered_set<Node*> useful_;
  TensorVector captured_, results_;
  PoolVector<char> wanted_;
};

}  // namespace

void backward(Tensors roots, Tensors seeds, Tensors targets, BackwardOptions options) {
  for (const Tensor& target : targets) {
    if (grad_fn(target)) retain_grad(target);
  }
  Sequel sequel;
  TensorVector grads = Walk(targets, options, true).run(roots, seeds);
  const GradMode mode(options.create_graph);
  std::unordered_set<TensorImpl*> filled;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (grads[i] && !targets[i]->grad_fn && filled.insert(targets[i].get()).second) {
      accumulate_grad(targets[i], std::move(grads[i]));
    }
  }
  for (const auto& [identity, action] : std::exchange(sequel.actions, {})) action();
}

void after_backward(const void* identity, std::function<void()> action) {
  if (!Sequel::innermost) return;
  auto& actions = Sequel::innermost->actions;
  if (std::ranges::any_of(actions, [&](const auto& known) { return known.first == identity; }))
    return;
  actions.emplace_back(identity, std::move(action));
}

TensorVector gradients(Tensors roots, Tensors seeds, Tensors targets, BackwardOptions options) {
  EMERY_CHECK(!targets.empty(), "grad: the list of inputs is empty");
  const Sequel never_run;
  return Walk(targets, options, false).run(roots, seeds);
}

}  // namespace emery
