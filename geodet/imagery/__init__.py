"""Pixels in: rasters and photos as RGB at a chosen scale, and where those pixels lie."""

import rasterio.env

# QGIS and PostGIS leave PROJ_LIB or PROJ_DATA pointing at their own, often older, database.
# rasterio would obey them and then fail on every CRS, so its wheel's database goes first.
if _own_database := rasterio.env.PROJDataFinder().search_wheel():
    rasterio.env.set_proj_data_search_path(_own_database)
