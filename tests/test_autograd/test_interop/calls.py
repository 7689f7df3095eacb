"""Calls of each NumPy function that we claim, over its documented arguments.

The letters are arrays of the shapes in `SHAPES`. Calls that NumPy rejects are here too: they must
raise for us as well. One that starts with `~` cannot compile, as its result's shape or its type
depends on the data.
"""

# fmt: off
SHAPES = {
    "s": (), "o": (1,), "t": (3,), "u": (3,), "v": (4,), "w": (4,), "z": (7,), "m": (3, 4),
    "n": (4, 3), "q": (3, 3), "r": (3, 3), "c": (2, 3, 4), "b": (2, 3, 3), "e": (0, 3),
}
# fmt: on


def each(names, *arguments):
    return ";".join(f"{name}({a})" for name in names.split() for a in arguments) + ";"


ALONG = ("m", "c, (0, -1)", "m, axis=-1, keepdims=True", "m, 2")

ARRANGING = """
reshape(m, (2, -1)); reshape(m, 12); reshape(c, (4, 6), order="F"); reshape(m, 5); ravel(s)
ravel(m, "F"); transpose(c); transpose(c, (1, -1, 0)); transpose(c, (0, 1)); swapaxes(c, 0, -1)
swapaxes(m, 0, 2); moveaxis(c, 0, -1); moveaxis(c, (0, 1), (2, 0)); matrix_transpose(c)
linalg.matrix_transpose(m); matrix_transpose(v); squeeze(m[:1, None]); squeeze(m[:1], axis=0)
squeeze(m, 0); expand_dims(m, (0, -1)); expand_dims(s, 0); broadcast_to(v, (2, 4))
broadcast_to(m, (4,)); broadcast_to(m[:1], (4,)); broadcast_arrays(v, m, 1.0); atleast_1d(s)
atleast_1d(s, v); atleast_2d(v); atleast_3d(v); atleast_3d(m); copy(m); astype(m, float32)
meshgrid(t, v); meshgrid(t, v, [1, 2], indexing="ij"); meshgrid(t, v, sparse=True)
flip(m); flip(c, (0, 2)); flip(m, axis=0); fliplr(m); flipud(m); fliplr(v); rot90(m); rot90(m, 3)
rot90(c, -2, (2, 0)); rot90(m, 1, (0, 0))
roll(m, 1); roll(m, (1, -2), (0, 1)); roll(a=v, shift=5); tile(v, 2); tile(m, (2, 1, 2))
repeat(m, 2); repeat(m, [1, 0, 2], axis=0); repeat(s, 3); resize(m, (2, 7)); delete(v, 1)
delete(m, [0, 2], 1); insert(v, 1, 2); insert(m, 1, t, axis=1); insert(v, [0, 4], t[:2])
concatenate([v, t]); concatenate((m, q), 1); concatenate([m, v], axis=None); concatenate([m, q])
concatenate([v, [1, 2]]); concatenate([v, t], dtype=float); concatenate(m); concatenate([e, q])
stack([v, w], -1); stack([s, 2]); stack([s, 2.5]); stack([v, t]); hstack([v, s, 2]); hstack([m, q])
vstack([m, v]); dstack([q, r]); column_stack([m, t]); column_stack([t, u]); append(v, 1)
append(m, m, axis=0); block([[q, m], [n, outer(v, w)]]); block([v, s, 1]); block([[s, 1], [2, s]])
block([[t], [q]]); block([t, [u]]); split(v, 2); split(m, [1, 3, 9], axis=1); split(v, 3)
split(z, [5, 2]); array_split(z, 3); hsplit(m, 2); hsplit(v, 2); vsplit(n, 2); vsplit(v, 2)
unstack(m, axis=1); diag(v); diag(t, -1); diag(m, 1); diag(c); diagflat(q[:2, :2]); diagonal(m)
diagonal(c, 1, 2, 1); linalg.diagonal(b, offset=1); tril(m); tril(c, -1); tril(v); triu(m, 1)
triu(b); pad(v, 2); pad(m, ((1, 0), (0, 2)), constant_values=((1, 2), (3, 4))); pad(m, (1, 2))
pad(v, 1, constant_values=s); pad(v, -1); pad(m, 1, "edge"); pad(v, 5, "reflect")
pad(v, (1, 6), mode="wrap"); pad(m, [[1], [2]], "symmetric"); take(m, [0, 0, 5]); take(m, -1, 1)
take(c, [[0, 1]], axis=1); take(v, [5, -6], mode="wrap"); take(v, [5, -1], mode="clip")
take(v, 4); take(v, [True, False]); take_along_axis(m, argsort(m), 1)
take_along_axis(m, array([[1], [0], [3]]), axis=1); take_along_axis(m, array([1, 0, 3]), 1)
take_along_axis(m, array([7, 0]), None); lib.stride_tricks.sliding_window_view(z, 3)
apply_along_axis(lambda x: x[:2] * x[1], 1, c); apply_along_axis(sum, 0, m); zeros_like(m)
ones_like(v, int); ones_like(v, shape=(2,)); empty_like(m).shape; full_like(m, 2.5)
full_like(m, v); full_like(v, 3, dtype=float32); shape(m); ndim(c); size(m); size(m, 1)
written(fill_diagonal, m, 2); written(fill_diagonal, q, r[0, :2]); written(fill_diagonal, v, 1)
written(add.at, v, [0, 0, -1], v[:3]); written(add.at, m, ix_([0, 0], [1, 3]), m[0, :2])
written(add.at, v, argsort(v) // 2, 1); diagonal(m, -1); diagonal(m, 7); diagonal(n, -2)
"""

STATISTICS = (
    each("sum mean prod max min var std ptp any all count_nonzero median", *ALONG)
    + each("amax amin argmax argmin", "m", "m, 0, keepdims=True")
    + each("nansum nanprod nanmean nanvar nanstd nanmax nanmin", "m", "m, 1, keepdims=True")
    + each("sum prod mean var", "m, 0, float64, None", "m, 1, where=arange(4) > 0", "s")
    + each("cumsum cumprod", "m", "m, 0", "v, dtype=float64", "s")
    + """
sum(e, 0); prod(e); max(e); max(e, 0, initial=1); sum(m, initial=2); sum(m, 0, None, None, True)
sum(m, ()); max(m, 1, initial=1); min(m, 0, initial=1, where=arange(4) > 1); max(v, where=v > 1)
var(m, ddof=1); std(m, 0, None, None, 1); std(m, correction=1); std(v, where=arange(4) > 0)
nanstd(m, ddof=1); argmax(m, (0, 1)); average(m); average(v, weights=v); average(m, 0, [1, 3, 2])
average(m, 1, v, True); average(m, returned=True); average(c, (2, 1), n, keepdims=True)
average(m, weights=t); average([1, 2, 3], weights=t); cov(m); cov(v, w); cov(n, rowvar=False)
cov(v, bias=True); cov(m, ddof=0); cov(m, fweights=[1, 2, 1, 3], aweights=[0.5, 1, 2, 1]); cov(c)
corrcoef(m); corrcoef(v, w); corrcoef(n, rowvar=False); median(z); median(m, 0)
quantile(z, 0.3); quantile(m, [0, 0.4, 1], axis=1); quantile(c, [0.5], (0, 2), keepdims=True)
quantile(o, 0.5); quantile(v, 2); percentile(z, 30); percentile(m, [10, 75], 0); sort(m)
sort(m, 0); sort(m, axis=None); sort(z, kind="stable"); argsort(z, stable=True); argsort(m, 0)
searchsorted(sort(z), m); searchsorted(sort(z), z, "right"); searchsorted([0, 1], s)
~nonzero(m); ~flatnonzero(m); ~argwhere(m); ~argpartition(z, 2); ~digitize(m, [0, 1]); ~isin(v, z)
bincount([0, 2, 0, 1], v, 5); bincount([0, 1], v)
~lexsort((v, w)); ~nanargmax(m); ~nanargmin(m, 0); ~linalg.matrix_rank(m); ~where(v)
add.reduce(m); add.reduce(m, axis=1, keepdims=True); multiply.reduce(v); maximum.reduce(m, 1)
add.accumulate(m); subtract.outer(v, m); logical_and.reduce(m); exp(v / 9e4, dtype=float64)
"""
)

ENTRYWISE = """
where(v > 1, v, w); where(m > 1, v, 0); where(v > 1, 1, 0); where(v > 1, 1.0, 0); where(v, m, 0.5)
where(v > 1, v); select([v > 1, w > 1], [v, w], 2); select([v > 1], [m]); clip(m, 0, 1)
clip(m, None, 1); clip(m, v, w); clip(v, 0.5, None); clip(v, min=1); clip(1.0, v, w); round(m)
round(m, 1); around(m, -1); sinc(m); sinc(m / 50); nan_to_num(m); nan_to_num(m, nan=1, posinf=2)
isclose(v, w); isclose(v, v * (1 + 1e-6)); isclose(v, w, 1, 0.5); isclose(v, v, equal_nan=True)
isclose(1, v); allclose(v, v); allclose(v, w, atol=1); array_equal(v, v); array_equal(v, m)
real(v); imag(v); iscomplexobj(v); isrealobj(v); i0(v % 9); heaviside([0, 1, -1], t)
heaviside(v - v[0], 0.5); m % 2; m // 2; 7 % v; divmod(m, 2); power(v, 2); power(2, v % 5)
fix(m); result_type(v, float32).itemsize; logaddexp.reduce(m / 1.0, axis=1)
~piecewise(m, [m < 0, m > 1], [sin, 2, lambda x: x * x]); ~piecewise(v, v > 1, [-1])
maximum(v, 0); maximum(v, 0.5); add(v, True); v / 2; v * 2 - 1; v**2; abs(v); -v
"""

CONTRACTIONS = """
dot(v, w); dot(m, v); dot(t, m); dot(m, n); dot(2, m); dot(s, v); dot(q, c); dot(c, v); dot(m, m)
matmul(m, n); matmul(b, c); matmul(t, c); matmul(s, v); vdot(m, n); inner(v, w); inner(c, m)
inner(s, v); outer(v, m); outer([1, 2], v); vecdot(m, v); linalg.vecdot(m, m, axis=0); vecdot(m, t)
tensordot(c, m); tensordot(m, n, 1); tensordot(v, t, 0); tensordot(c, n, ([1, 2], [1, 0]))
tensordot(c, q, (1, 0)); tensordot(m, n); tensordot(m[:, :1], n, 1); kron(q, m); kron(v, m)
kron(s, v); kron(eye(2), q); cross(t, u); cross(n, t); cross(m, m[::-1], axis=0); cross(v, w)
cross(q, r, 0, 1, 0); trace(m); trace(c, 1, 1, 2); linalg.trace(b); trace(v)
linalg.multi_dot([t, m, n, u]); linalg.multi_dot([m, n]); linalg.multi_dot([m])
einsum("i,i", v, w); einsum("ij,jk", m, n); einsum("ji", m); einsum("ii", q); einsum("ii->i", q)
einsum("ij->", m); einsum("i,j->ji", t, v); einsum("bij, bjk -> bik", b, c); einsum("Ba,aC", m, n)
einsum("...ij,...j->...i", c, v); einsum("i...,i...", m, t); einsum("...ii->...", b)
einsum("i,ij,jk,k", t, m, n, u, optimize=True); einsum("ij,ij,ij->j", q, r, q); einsum(",i", s, v)
einsum("ij,kl->ik", m, q); einsum("ij,ij->i", m, m[:1]); einsum("ij,ij->i", m[:, :1], m)
einsum("bii,ij->bj", b, m); einsum(m, [0, 1], n, [1, 2]); einsum(c, [..., 0], v, [0], [...])
einsum("ij,jk", m, m); einsum("ij->k", m); einsum("ij->ii", m); einsum("i", m); einsum("ii", m)
einsum("...i->i", m); einsum("ij,jk", e, m)
"""

SAMPLED = """
linspace(s, 5, 4); linspace(0, s, 3, endpoint=False); linspace(t, u, 4, axis=1); linspace(s, 1, 1)
linspace(s, 2.0, retstep=True); linspace(s, 1, 0); linspace(s, 1, -1); linspace(0, v, 3, dtype=int)
logspace(0, s % 3, 4); logspace(0, 1, 3, base=abs(t)); diff(z); diff(z, 2); diff(m, axis=0)
geomspace(1, v % 3 + 1, 4); geomspace(-2, s * 0); geomspace(-2, -abs(s) - 1.0, 3, False)
diff(v, 0); diff(v, -1); diff(v, 9); diff(s); diff(m, prepend=0); diff(v, append=t)
trapezoid(v); trapezoid(m, v); trapezoid(m, dx=s, axis=0); trapezoid(m, m[::-1])
trapezoid(m, t, 1, 0)
gradient(z); gradient(z, 0.5, edge_order=2); gradient(m); gradient(m, 2.0, [0, 1, 3, 7])
gradient(o)
gradient(c, s + 0.5, axis=(0, 2)); gradient(v, arange(4) + v / 9e6, edge_order=2); gradient(v, t)
interp(m, [-1, 0.5, 1, 4], v); interp(z, arange(4) + nan_to_num(v) % 2 / 4, w)
interp(s, [0, 1, 2], t, 7, 8)
interp([-1, 0, 1, 2, 3], [0, 1, 2], t); interp(z, [2, 0.5, 1], t, period=2.5); interp(v, [1], o)
interp([0.5, 1, 2], [0, 1, 1, 2], v); interp(v, [0, 1], t); convolve(z, t); convolve(t, z, "same")
convolve(z, v, "same"); convolve(z, t, mode="valid"); convolve(v, w, "valid"); convolve(s, v)
convolve(v, [1, -2, 1], "same"); convolve(m, v); correlate(z, t); correlate(v, z, "full")
correlate(z, v, "same"); correlate(v, z, "same"); correlate(t, z, "same"); correlate(v, w, "same")
correlate(t, v, "same"); polyval(t, m); polyval([1, 2], v); polyval(t, 2); vander(t); vander(m)
vander(v, 3, increasing=True); polyfit(arange(7), z, 2)
polyfit(arange(4) + v % 2 / 4, n, 1, w=w % 2 + 1)
"""

# `spd` and `regular` make a matrix that the function is defined for.
LINALG = (
    each("linalg.inv linalg.det linalg.slogdet", "regular(q)", "regular(b)", "m", "v")
    + each(
        "linalg.norm",
        *(f"m, {p}" for p in ["None", "1", "-1", "2", "-2", "inf", "-inf", "'fro'", "'nuc'", "3"]),
    )
    + each(
        "linalg.norm",
        *(f"m, {p}, 1" for p in ["None", "0", "1", "2", "3", "0.5", "-1", "inf", "-inf", "'fro'"]),
    )
    + """
linalg.solve(regular(q), t); linalg.solve(regular(q), m); linalg.solve(regular(b), t)
linalg.solve(regular(q), c); linalg.solve(regular(b), m); linalg.solve(regular(q), v)
linalg.solve([[2, 1], [1, 3]], t[:2]); linalg.solve(ones((3, 3)), t); linalg.inv(q * 0)
linalg.cholesky(spd(q)); linalg.cholesky(spd(b), upper=True); linalg.cholesky(spd(q) + triu(r, 1))
linalg.cholesky(-spd(q)); linalg.eigh(spd(q)); linalg.eigh(b, "U"); linalg.eigvalsh(q)
linalg.eigvalsh(q, UPLO="U"); linalg.eig(spd(q) @ spd(r)); linalg.eigvals(spd(b) @ spd(r))
linalg.svd(q); linalg.svd(m); linalg.svd(n); linalg.svd(c, full_matrices=False); linalg.svdvals(c)
linalg.svd(n, compute_uv=False); linalg.svd(v); linalg.qr(n); linalg.qr(m); linalg.qr(b, "r")
linalg.qr(q, mode="complete"); linalg.pinv(m); linalg.pinv(n); linalg.pinv(c, 0.5)
linalg.pinv(outer(t, [1, 2.0]), rtol=None); linalg.lstsq(n, v); linalg.lstsq(m, q, rcond=None)
linalg.lstsq(n, outer(v, [1, 2])); linalg.lstsq(stack([v, v], 1), w, 1e-6); linalg.lstsq(n, t)
linalg.matrix_power(q, 5); linalg.matrix_power(b, 0); linalg.matrix_power(regular(q), -2)
linalg.matrix_power(m, 2); linalg.norm(c); linalg.norm(v, 2); linalg.norm(c, 1, (2, 0), True)
linalg.norm(c, 2); linalg.norm(c, axis=(0, 1)); linalg.norm(m, keepdims=True); linalg.norm(s)
linalg.vector_norm(m, ord=1); linalg.vector_norm(c, axis=(0, 1), keepdims=True)
linalg.matrix_norm(c); linalg.matrix_norm(m, ord=2); linalg.cond(regular(nan_to_num(q)))
linalg.cond(regular(b), 1)
"""
)

METHODS = """
m.sum(0); m.sum(axis=1, keepdims=True); m.sum(dtype=float64); m.mean(1); m.prod(); m.max(0)
m.min(axis=1, initial=1); m.var(ddof=1); m.std(0); m.cumsum(1); m.cumprod(); m.argmax(1); m.any()
m.argsort(); m.dot(v); m.dot(v, v); m.reshape(2, 6); m.reshape((4, 3), order="F"); m.ravel("F")
m.flatten(); m.flatten("F"); m.T; c.mT; m.transpose(); m.transpose(1, 0); m.transpose((0, 1))
c.transpose(2, 0, 1); m.swapaxes(0, 1); m[:1].squeeze(0); m.clip(0, 1); m.round(1); ~m.trace()
m.diagonal(1); m.take([1, 0], axis=1); m.repeat(2, axis=0); m.real; m.conj(); m.astype(float32)
"""

FAMILIES = {
    name: [call.strip() for call in text.replace("\n", ";").split(";") if call.strip()]
    for name, text in list(globals().items())
    if name.isupper() and isinstance(text, str)
}
