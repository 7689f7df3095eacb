"""Well-known names of other libraries that we spell differently, and what to write for them."""

from __future__ import annotations

# fmt: off
SPELLINGS: dict[str, dict[str, str]] = {
    "Tensor": {
        "to cuda cpu device": "there is no GPU, so drop it; x.astype(dtype) sets the precision",
        "type type_as half": "write x.astype(dtype), with float32 or float64",
        "grad_fn": "write x.op, and x.inputs for what it was applied to",
        "retain_grad": "leave it out: backward() sets .grad on every node",
        "register_hook": "read x.grad after backward(), or make an op with autograd.primitive",
        "add_ sub_ mul_ div_ addcmul_ addcdiv_ clamp_":
            "inside no_grad(), write `x += y` and its kin, or assign to x.data",
        "zero_ fill_ copy_ uniform_ normal_": "assign to x.data[...], or use nn.init",
        "masked_fill_": "write x = x.masked_fill(mask, value), or x[mask] = value",
        "squeeze_ unsqueeze_ detach_ relu_": "drop the underscore, and assign the result",
        "scatter scatter_ scatter_add index_put_ index_add_": "write x[index] = v or np.add.at",
        "index_select masked_select narrow select": "index it: x[:, index], x[mask], x[a:b]",
        "repeat_interleave": "write np.repeat(x, repeats, axis)",
        "split chunk": "write np.split(x, number_of_parts, axis), or np.array_split",
        "topk kthvalue": "write np.argsort(x), and np.take_along_axis for the values",
        "sort": "write x = np.sort(x, axis), or np.argsort for the order",
        "median": "write np.median(x, axis), which averages the middle two",
        "unfold": "write np.lib.stride_tricks.sliding_window_view(x, size, axis)",
        "inverse det": "write np.linalg.inv(x) or np.linalg.det(x)",
        "values indices": "x.max(axis) gives the values, and x.max(dim=...) the pair",
        "eq ne lt le gt ge": "write the operator, as in x == y",
        "new_zeros new_ones new_full": "use autograd.numpy.zeros and its kin",
    },
    "Value": {
        "_prev": "write x.inputs",
        "_op": "write x.op.name",
        "_backward": "give an op its rule with autograd.primitive",
    },
    "autograd": {
        "tensor as_tensor from_numpy Variable":
            "write Tensor(data) to track it, or use the NumPy array itself",
        "cat": "write np.concatenate(parts, axis)",
        "zeros ones eye arange linspace zeros_like ones_like einsum tril triu":
            "use NumPy's, or that of autograd.numpy",
        "randn rand": "write autograd.random.normal(shape) or autograd.random.uniform(shape)",
        "manual_seed": "write autograd.seed(n)",
        "Function custom_vjp custom_jvp defvjp": "make an op with autograd.primitive",
        "inference_mode": "write autograd.no_grad()",
        "compile": "write autograd.jit",
        "stop_gradient": "write autograd.detach(x)",
        "jacrev": "write autograd.jacobian",
        "make_vjp": "write autograd.vjp",
        "hessian_vector_product": "write autograd.hvp",
        "check_grads": "write autograd.gradcheck",
        "cuda device": "there is no GPU, so leave it out",
        "save load": "write nn.save or nn.load",
    },
}
# fmt: on


def missing(owner: str, name: str) -> AttributeError:
    """The error for an attribute that a class or a package lacks, with our spelling if any."""
    advice = [text for names, text in SPELLINGS.get(owner, {}).items() if name in names.split()]
    return AttributeError(": ".join([f"{owner} has no attribute '{name}'", *advice]))
