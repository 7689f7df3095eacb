"""Well-known names of other libraries that we spell differently, and what to write for them."""

from __future__ import annotations

from typing import TypeVar

Class = TypeVar("Class", bound=type)

# fmt: off
SPELLINGS: dict[str, dict[str, str]] = {
    "Tensor": {
        "to cuda device": "there is no GPU, so drop it; x.astype(dtype) sets the precision",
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
        "indices": "x.max(axis) gives the values, and x.max(dim=...) the pair",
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
    "Module": {
        "to cuda cpu": "there is no GPU, so drop it; model.astype(dtype) sets the precision",
        "float double half": "write model.astype('float32') or model.astype('float64')",
        "add_module register_module register_parameter":
            "set it as an attribute, or append it to a Sequential",
        "register_forward_hook register_full_backward_hook":
            "use nn.layer_activations and nn.layer_gradients, or keep the node in forward",
    },
    "nn": {
        "ModuleDict ParameterDict ParameterList": "use a plain dict or list",
        "BatchNorm2d": "apply nn.BatchNorm1d to x.reshape(images, channels, -1)",
        "Conv1d MaxPool1d AvgPool1d": "use the 2d layer on x[:, :, None], with a size of (1, k)",
        "AdaptiveAvgPool2d AdaptiveMaxPool2d":
            "write x.mean(axis=(2, 3)) or x.max(axis=(2, 3)), or use a pool of a fixed size",
        "Dropout1d Dropout2d": "use nn.Dropout, which drops single entries",
        "Unflatten": "write nn.Lambda(lambda x: x.reshape(len(x), ...))",
        "SiLU ELU SELU Mish ReLU6 Hardtanh":
            "wrap its formula, as in nn.Lambda(lambda x: x * x.sigmoid())",
        "RNN LSTM GRU RNNCell LSTMCell GRUCell":
            "write a loop over nn.Linear layers, as in h = (cell(h) + read(x[:, t])).tanh()",
        "MultiheadAttention Transformer TransformerEncoder TransformerEncoderLayer":
            "write it with nn.Linear, @ and softmax",
        "SmoothL1Loss": "use nn.HuberLoss(delta=beta), divided by beta",
        "KLDivLoss": "use nn.cross_entropy with probabilities: it differs by their entropy",
        "LazyLinear": "use nn.Linear, whose error names the width that it was given",
        "utils": "clipping is optim.clip_grad_norm_, and mini-batches are nn.data.batches",
        "DataParallel": "there is no GPU, so leave it out",
    },
    "nn.functional": {
        "embedding": "write weight[ids]",
        "pad": "write np.pad, which lists the axes from the first",
        "normalize": "write x / np.linalg.norm(x, axis=1, keepdims=True)",
        "layer_norm batch_norm": "use nn.LayerNorm or nn.BatchNorm1d",
        "silu": "write x * x.sigmoid()",
        "smooth_l1_loss": "use huber_loss(..., delta=beta), divided by beta",
        "scaled_dot_product_attention": "write softmax(q @ k.swapaxes(-1, -2) / d**0.5, -1) @ v",
    },
    "nn.init": {
        "xavier_uniform_ xavier_normal_ kaiming_uniform_ kaiming_normal_":
            "pass init='xavier_uniform', 'xavier_normal', 'he_uniform' or 'he_normal' to the layer",
        "zeros_ ones_ constant_ normal_ uniform_ orthogonal_":
            "assign to weight.data[...], or pass a function of the shape as the layer's init=",
    },
    "nn.data": {
        "DataLoader TensorDataset Dataset": "write nn.data.batches(x, y, batch_size=32) each epoch",
        "random_split": "write nn.data.split(x, y, test_size=0.2)",
    },
    "optim": {
        "Adadelta Adamax NAdam RAdam ASGD SparseAdam":
            "use optim.Adam, or write the rule as a subclass of optim.FirstOrder",
    },
    "optim.lr_scheduler": {
        "LambdaLR MultiStepLR LinearLR OneCycleLR CyclicLR CosineAnnealingWarmRestarts":
            "subclass optim.Schedule and write next_lr(self, lr, n), or set optimizer.lr",
        "ReduceLROnPlateau": "set optimizer.lr in a callback of nn.fit that reads history.val_loss",
        "ChainedScheduler": "step each of the schedules",
    },
}
# fmt: on


def missing(owner: str, name: str) -> AttributeError:
    """The error for an attribute that a class or a package lacks, with our spelling if any."""
    advice = [text for names, text in SPELLINGS.get(owner, {}).items() if name in names.split()]
    return AttributeError(": ".join([f"{owner} has no attribute '{name}'", *advice]))


class Lacking:
    """A method that another library's class has, and ours lacks. An attribute can hide it."""

    _fixed = True  # or `jit` would check dozens of these in every call

    def __init__(self, owner: str, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, instance: object, kind: type | None = None) -> Lacking:
        if instance is None:
            return self
        raise missing(self.owner, self.name)


def refusing_foreign_names(cls: Class) -> Class:
    """Have each of the class's names in the table raise, with our spelling."""
    for name in " ".join(SPELLINGS[cls.__name__]).split():
        setattr(cls, name, Lacking(cls.__name__, name))
    return cls
