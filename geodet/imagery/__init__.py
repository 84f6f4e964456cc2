"""Pixels in: rasters and photos as RGB at a chosen scale, and where those pixels lie."""

import os

import rasterio.env

# QGIS and PostGIS leave these variables pointing at their own, often older, database. The wheels of
# pyproj and pyogrio keep to their own, but rasterio's goes back to the variables each time a thread
# opens a file, and then takes every CRS for a local grid. So they have to go.
if _own_database := rasterio.env.PROJDataFinder().search_wheel():
    os.environ.pop("PROJ_DATA", None)
    os.environ.pop("PROJ_LIB", None)
    rasterio.env.set_proj_data_search_path(_own_database)
