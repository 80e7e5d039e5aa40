import numpy as np
import pytest

from tests.compute.devices import on_each_device, open_variant
from trader.compute.product import best_columns, matrix_product

pytestmark = on_each_device


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 1, 1), (17, 16, 8), (3, 261, 7), (33, 31, 67), (0, 2, 2)])
def test_products_agree_with_numpy(variant, rows, depth, columns):
    rng, device = np.random.default_rng(0), open_variant(variant)
    left, right, bias = rng.normal(size=(rows, depth)), rng.normal(size=(depth, columns)), rng.normal(size=columns)
    np.testing.assert_allclose(matrix_product(left, right, device=device), left @ right, atol=1e-4)
    np.testing.assert_array_equal(best_columns(left, right, bias, device), (left @ right + bias).argmax(1))
