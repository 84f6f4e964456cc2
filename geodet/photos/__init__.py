"""Drone photos: tags -> links between neighbours -> poses -> sightings -> objects.

`reading.read_photo` gives what a file's tags say, `alignment.align` the flights and their poses,
and `survey.survey` a flight's objects.

A camera's axes are right, down and forward. The ground's are east, north and up, in metres, and
level ground at the recorded height below the camera is at 0.
"""
