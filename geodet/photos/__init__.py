"""Drone photos: tags -> links between neighbours -> poses -> sightings -> objects.

A camera's axes are right, down and forward. The ground's are east, north and up, in metres, and
level ground at the recorded height below the camera is at 0.
"""
