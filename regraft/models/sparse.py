"""Sparse products whose backward pass is as fast as their forward pass.

Torch transposes a CSR matrix anew in every backward pass. Here the transpose is built once,
when a gradient is first needed.
"""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta", UserWarning)


class SparsePattern:
    """Where the entries of a CSR matrix lie."""

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        self._matrix, self._device = matrix, device
        self.shape: tuple[int, int] = matrix.shape
        index_type = torch.int32 if matrix.nnz < 2**31 else torch.int64
        self.starts = torch.as_tensor(matrix.indptr, dtype=index_type, device=device)
        self.columns = torch.as_tensor(matrix.indices, dtype=index_type, device=device)

    def filled(self, values: Tensor) -> Tensor:
        return torch.sparse_csr_tensor(
            self.starts, self.columns, values.contiguous(), self.shape, check_invariants=False
        )

    @cached_property
    def coordinates(self) -> tuple[Tensor, Tensor]:
        """The row and the column of each entry."""
        return torch.repeat_interleave(self.starts.diff().long()), self.columns.long()

    @cached_property
    def transposed(self) -> tuple["SparsePattern", Tensor]:
        """The transpose's pattern, and for each of its entries the position in this one."""
        numbered = (np.arange(self._matrix.nnz), self._matrix.indices, self._matrix.indptr)
        transpose = sparse.csr_array(numbered, shape=self.shape).T.tocsr()
        order = torch.tensor(transpose.data, device=self._device)
        return SparsePattern(transpose, self._device), order


class SparseMatrix:
    """A CSR matrix for ``matrix @ dense``, differentiable in the dense side and in its values."""

    def __init__(self, pattern: SparsePattern, values: Tensor, symmetric: bool = False) -> None:
        self.pattern, self.values, self.symmetric = pattern, values, symmetric

    @classmethod
    def from_scipy(
        cls, matrix: sparse.csr_array, device: torch.device, symmetric: bool = False
    ) -> "SparseMatrix":
        matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
        values = torch.as_tensor(matrix.data, dtype=torch.float32, device=device)
        return cls(SparsePattern(matrix, device), values, symmetric)

    @cached_property
    def csr(self) -> Tensor:
        return self.pattern.filled(self.values.detach())

    @cached_property
    def transposed(self) -> "SparseMatrix":
        pattern, order = self.pattern.transposed
        return SparseMatrix(pattern, self.values.detach().index_select(0, order))

    def __matmul__(self, dense: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return self.multiply(dense)
        return _Product.apply(self.values, dense, self)

    def multiply(self, dense: Tensor) -> Tensor:
        """The product, without a gradient."""
        dense = dense.detach().contiguous()
        if dense.is_cuda:
            return self.csr @ dense
        # The same weighted sums of rows, through a CPU kernel that is faster on wide inputs.
        return embedding_bag(
            self.pattern.columns,
            dense,
            self.pattern.starts,
            mode="sum",
            per_sample_weights=self.values.detach().contiguous(),
            include_last_offset=True,
        )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, dense: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(dense if values.requires_grad else None)
        return matrix.multiply(dense)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        gradient = gradient.contiguous()
        of_values = of_dense = None
        if ctx.needs_input_grad[0]:
            (dense,) = ctx.saved_tensors
            sampled = torch.sparse.sampled_addmm(ctx.matrix.csr, gradient, dense.T, beta=0)
            of_values = sampled.values()
        if ctx.needs_input_grad[1]:
            transposed = ctx.matrix if ctx.matrix.symmetric else ctx.matrix.transposed
            of_dense = transposed.multiply(gradient)
        return of_values, of_dense, None
