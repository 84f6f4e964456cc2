"""An oblique photo as it would look from straight above, if the ground were level."""

import math

import cv2
import numpy as np
import shapely

from geodet.arrays import Floats, Pixels
from geodet.boxes import Boxes
from geodet.imagery.raster import Raster
from geodet.imagery.view import CELL_PX, View
from geodet.imagery.window import Window, round_up
from geodet.photos.lens import Lens
from geodet.photos.rays import LEAST_DIP_DEGREES

_FARTHEST = 1 / math.tan(math.radians(LEAST_DIP_DEGREES))  # in heights, as is the next
_LEAST_DEPTH = 0.05
_MARGIN_PX = 2 * CELL_PX  # so that an object at the limit of the search is seen whole


class GroundPlane:
    """Level ground below a tilted camera, in metres to its right and behind it.

    `rotation` is from the camera's axes to the ground's. Its yaw makes no difference.
    """

    def __init__(self, lens: Lens, rotation: Floats, height_m: float) -> None:
        self.lens, self.height_m = lens, height_m
        up = rotation[2]
        right = np.cross((0, 0, 1), up)
        right /= max(np.linalg.norm(right), 1e-9)
        self._axes = np.array([right, np.cross(right, up), -up])

    def to_rays(self, points: Floats) -> Floats:
        """From (..., 2) points to directions in the camera's axes, as long as the way there."""
        rays: Floats = points @ self._axes[:2] + self.height_m * self._axes[2]
        return rays

    def from_rays(self, rays: Floats) -> Floats:
        """Where (..., 3) rays that point below the horizon land."""
        levelled: Floats = rays @ self._axes.T
        return levelled[..., :2] / levelled[..., 2:] * self.height_m

    def from_pixels(self, pixels: Floats) -> Floats:
        return self.from_rays(self.lens.rays(pixels))

    def pixel_length_m(self, points: Floats) -> Floats:
        """The longer, foreshortened side of the photo's pixels at (n, 2) points."""
        return self.to_rays(points)[:, 2] ** 2 / (min(self.lens.focal_px) * self.height_m)

    def searchable(self, coarsest_m: float) -> shapely.Geometry:
        """What the frame shows, less ground near the horizon or in pixels over `coarsest_m`."""
        height, lens = self.height_m, self.lens
        depths = np.array(
            [_LEAST_DEPTH * height, math.sqrt(coarsest_m * min(lens.focal_px) * height)]
        )
        near, far = (depths - height * self._axes[2, 2]) / self._axes[1, 2]
        radius = _FARTHEST * height
        usable = shapely.Point(0, 0).buffer(radius) & shapely.box(-radius, far, radius, near)

        # The frame may reach past the horizon, so the two are intersected in the image plane.
        def to_image(points: Floats) -> Floats:
            rays = self.to_rays(points)
            return rays[:, :2] / rays[:, 2:]

        frame = shapely.Polygon(lens.outline(shapely.box(0, 0, *lens.size))[:, :2])
        shown = shapely.transform(usable, to_image) & shapely.make_valid(frame)
        return shapely.transform(shown, lambda xy: self.from_rays(np.insert(xy, 2, 1, axis=1)))


class RectifiedView(View):
    """The `area` of a ground plane in square pixels of `pixel_m`, with the far side at the top.

    Each window is warped when it is read, so memory does not grow with the area. `step` is only
    nominal: the source pixels to one of the view's at the photo's usual depth.
    """

    def __init__(
        self,
        raster: Raster,
        plane: GroundPlane,
        area: shapely.Geometry,
        pixel_m: float,
        step: Floats,
    ) -> None:
        self.raster, self._plane, self._pixel_m = raster, plane, pixel_m
        coarsest_m = plane.pixel_length_m(shapely.get_coordinates(area)).max()
        self.level = raster.level(pixel_m / coarsest_m)
        self.step = step
        start, end = np.reshape(area.bounds, (2, 2)) / pixel_m
        self._origin = start - _MARGIN_PX
        self.width, self.height = np.ceil(end - start + 2 * _MARGIN_PX).astype(int).tolist()
        self.extent = Window(0, 0, round_up(self.width, CELL_PX), round_up(self.height, CELL_PX))
        self._area = shapely.transform(area, lambda points: points / pixel_m - self._origin)

    def within_reach(self, region: shapely.Geometry | None) -> shapely.Geometry:
        area = self.shape_to_source(self._area)
        return area if region is None else area & region

    def to_source(self, boxes: Boxes) -> Boxes:
        return boxes.transformed(self._to_source)

    def from_source(self, boxes: Boxes) -> Boxes:
        return boxes.transformed(self._from_source)

    def shape_to_source(self, shape: shapely.Geometry) -> shapely.Geometry:
        shape = shapely.segmentize(shape & self._area, CELL_PX)  # a lens bends straight lines
        return shapely.make_valid(shapely.transform(shape, self._to_source))

    def shape_from_source(self, shape: shapely.Geometry) -> shapely.Geometry:
        shape = shapely.segmentize(self.within_reach(shape), CELL_PX)
        return shapely.make_valid(shapely.transform(shape, self._from_source))

    def _to_source(self, points: Floats) -> Floats:
        return self._plane.lens.pixels(self._plane.to_rays((points + self._origin) * self._pixel_m))

    def _from_source(self, pixels: Floats) -> Floats:
        points: Floats = self._plane.from_pixels(pixels) / self._pixel_m - self._origin
        return points

    def _resample(self, window: Window) -> Pixels:
        # The scale changes from row to row, so each strip is reduced by its own factors.
        rgba = np.zeros((window.height, window.width, 4), np.uint8)
        for row in range(window.row_min, window.row_max, CELL_PX):
            strip = Window(window.col_min, row, window.col_max, row + CELL_PX) & window
            if (warped := self._warp(strip)) is not None:
                rgba[strip.within(window)] = warped
        return rgba

    def _warp(self, strip: Window) -> Pixels | None:
        """Source pixels are first averaged in blocks no larger than the view's, or they alias."""
        rows, cols = (np.arange(*ends) + 0.5 for ends in strip.ranges)
        places = self._to_source(np.stack(np.meshgrid(cols, rows), axis=-1)) / self.level.scale
        inside = ((places >= 0) & (places < self.level.extent[2:])).all(axis=-1)
        if not inside.any():
            return None
        middle = np.argwhere(inside)[:, ::-1].mean(axis=0) + strip[:2]
        neighbours = self._to_source(middle + np.eye(3, 2)) / self.level.scale
        block = np.abs(neighbours[:2] - neighbours[2]).max(axis=0).round().clip(min=1).astype(int)

        places /= block
        seen = places[inside]
        start = (seen.min(axis=0).astype(int) - 1).clip(min=0)
        end = np.minimum(seen.max(axis=0).astype(int) + 2, self.level.extent[2:] // block)
        if (end <= start).any():
            return None
        rgba = self.level.read(Window(*(start * block).tolist(), *(end * block).tolist()))
        if rgba is None:
            return None
        rgba = cv2.resize(rgba, (end - start).tolist(), interpolation=cv2.INTER_AREA)
        across, down = np.moveaxis(places - start - 0.5, -1, 0).astype(np.float32)
        warped = cv2.remap(rgba, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        warped[~inside] = 0
        return warped
