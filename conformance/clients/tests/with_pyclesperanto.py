"""Holds pyclesperanto's image operations to scipy."""

import numpy as np
import pyclesperanto as cle
from scipy import ndimage

volume = np.random.default_rng(0).random((16, 48, 40), dtype=np.float32)
mask = (volume[0] > 0.7).astype(np.uint8)
radii = {"radius_x": 1, "radius_y": 1, "radius_z": 1}
for result, expected in [
    (cle.add_images_weighted(volume, volume, factor1=2, factor2=3), 5 * volume),
    (cle.gaussian_blur(volume, sigma_x=2, sigma_y=2, sigma_z=2), ndimage.gaussian_filter(volume, 2, mode="nearest")),
    (cle.maximum_filter(volume, **radii), ndimage.maximum_filter(volume, 3)),
    (cle.mean_filter(volume, **radii), ndimage.uniform_filter(volume, 3, mode="nearest")),
    (cle.median(volume, **radii), ndimage.median_filter(volume, 3, mode="nearest")),
    (cle.maximum_z_projection(volume), volume.max(0)),
    (cle.transpose_xy(volume), volume.transpose(0, 2, 1)),
    (cle.sum_of_all_pixels(volume), volume.sum()),
    (cle.maximum_of_all_pixels(cle.connected_component_labeling(mask)), ndimage.label(mask, np.ones((3, 3)))[1]),
]:
    np.testing.assert_allclose(np.squeeze(np.asarray(result)), expected, rtol=1e-3)
