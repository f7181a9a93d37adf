import numpy as np
import pytest
from scipy import sparse

from regraft.errors import InvalidInputError
from regraft.models.devices import resolve_device
from regraft.models.scaling import FeatureScaling

# A full column, a constant one, a rare one and an empty one.
X = np.array([[1000, 5, 0, 0], [3000, 5, 0, 0], [1000, 5, 0, 0], [3000, 5, 70, 0]], np.float32)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_full_columns_are_standardised_and_rare_ones_only_scaled(layout):
    scaled = FeatureScaling.learn(layout(X)).apply(layout(X))
    assert scaled.tolist() == [[-1, 0, 0, 0], [1, 0, 0, 0], [-1, 0, 0, 0], [1, 0, 1, 0]]


def test_sparse_features_stay_sparse_beside_a_full_column():
    x = sparse.hstack([np.arange(1.0, 51)[:, None], sparse.eye_array(50)], format="csr")
    assert FeatureScaling.learn(sparse.csr_array(x)).apply(sparse.csr_array(x)).nnz == 100


def test_an_extreme_value_is_bounded():
    assert FeatureScaling.learn(X).apply(np.full((1, 4), -3e38, np.float32)).min() == -100


@pytest.mark.parametrize("name", ["gpu", "cuda:-1", "cuda:99"])
def test_an_unknown_or_absent_device_is_refused(name):
    with pytest.raises(InvalidInputError, match="device"):
        resolve_device(name)
