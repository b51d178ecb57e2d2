// What tch's bindings lack: custom backward functions (src/nn/kernels/autograd.rs), and turning
// off TF32 (src/nn/train/settings.rs).

#include <ATen/Context.h>
#include <torch/csrc/autograd/custom_function.h>

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Stores a new tensor for each input in `gradients`. Returns false if it panicked.
using Backward = bool (*)(void* closure, Tensor* grad_output, Tensor** gradients);

namespace {

struct Closure : torch::CustomClassHolder {
  Closure(void* data, Backward call, void (*release)(void*), size_t inputs)
      : data(data), call(call), release(release), inputs(inputs) {}
  ~Closure() override { release(data); }

  void* data;
  Backward call;
  void (*release)(void*);
  size_t inputs;
};

struct Fused : torch::autograd::Function<Fused> {
  // The output is passed by pointer so that autograd does not treat it as an input.
  static Tensor forward(AutogradContext* context, at::TensorList, const Tensor* output,
                        c10::intrusive_ptr<Closure> closure) {
    context->saved_data["closure"] = c10::IValue::make_capsule(std::move(closure));
    return output->detach();
  }

  static variable_list backward(AutogradContext* context, variable_list grad_outputs) {
    auto capsule = context->saved_data["closure"].toCapsule();
    auto* closure = static_cast<Closure*>(capsule.get());
    std::vector<Tensor*> computed(closure->inputs);
    TORCH_CHECK(closure->call(closure->data, &grad_outputs[0], computed.data()), "a kernel failed");
    // The last two entries correspond to `output` and `closure`.
    variable_list gradients(computed.size() + 2);
    for (size_t index = 0; index < computed.size(); ++index) {
      gradients[index] = std::move(*computed[index]);
      delete computed[index];
    }
    return gradients;
  }
};

}  // namespace

extern "C" Tensor* cb_with_gradient(const Tensor* output, const Tensor* const* inputs, size_t count,
                                    void* data, Backward call, void (*release)(void*)) noexcept {
  std::vector<Tensor> list;
  for (size_t index = 0; index < count; ++index) list.push_back(*inputs[index]);
  auto closure = c10::make_intrusive<Closure>(data, call, release, count);
  return new Tensor(Fused::apply(at::TensorList(list), output, std::move(closure)));
}

extern "C" void cb_disable_tf32() noexcept { at::globalContext().setAllowTF32CuDNN(false); }
