"""Runs in QGIS's own Python: does what a user would, and reports what QGIS then shows.

Arguments: the plugin's folder, and a JSON file of named jobs. Prints the reports as JSON.
"""

import gc
import json
import sys
from pathlib import Path

from qgis import utils
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop, QSize


def describe(layer):
    renderer = layer.renderer()
    return {
        "name": layer.name(),
        "crs": layer.crs().authid(),
        "renderer": renderer.type(),
        "legend": [item.label() for item in renderer.legendSymbolItems()],
        "boxes": sorted(
            [feature[edge] for edge in ("col_min", "row_min", "col_max", "row_max")]
            for feature in layer.getFeatures()
        ),
    }


def render(layer, raster, picture, zoom):
    layers = [QgsVectorLayer(layer, "boxes"), QgsRasterLayer(raster)]
    settings = QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(layers[1].crs())
    settings.setOutputSize(QSize(layers[1].width(), layers[1].height()) * zoom)
    settings.setExtent(layers[1].extent())
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    job.renderedImage().save(picture)
    return describe(layers[0])


def detect(parameters, program, cancel=False, assigned_crs=None):
    """As the algorithm's dialog does: in a background task, and then opening the results."""
    from processing.core.ProcessingConfig import ProcessingConfig
    from processing.gui.Postprocessing import handleAlgorithmResults

    ProcessingConfig.setSettingValue("GEODET_PROGRAM", program)
    project = QgsProject.instance()
    project.clear()
    raster = project.addMapLayer(QgsRasterLayer(parameters["INPUT"], "imagery"))
    if assigned_crs:
        raster.setCrs(QgsCoordinateReferenceSystem(assigned_crs))
    output = QgsProcessingOutputLayerDefinition(parameters["OUTPUT"], project)
    context, feedback, progress = QgsProcessingContext(), QgsProcessingFeedback(), []
    context.setProject(project)
    feedback.progressChanged.connect(progress.append)
    if cancel:
        feedback.progressChanged.connect(lambda _: feedback.cancel())

    algorithm = QgsApplication.processingRegistry().algorithmById("geodet:detect")
    parameters = {**parameters, "INPUT": raster.id(), "OUTPUT": output}
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    loop, outcome = QEventLoop(), []
    task.executed.connect(lambda succeeded, _: (outcome.append(succeeded), loop.quit()))
    QgsApplication.taskManager().addTask(task)
    loop.exec()
    gc.collect()
    if outcome[0]:
        handleAlgorithmResults(algorithm, context, QgsProcessingFeedback())
    added = [layer for layer in project.mapLayers().values() if layer is not raster]
    return {"log": feedback.textLog(), "progress": progress, "layers": list(map(describe, added))}


def main(plugins, jobs):
    application = QgsApplication([], False)
    application.initQgis()
    sys.path += [str(Path(application.pkgDataPath(), "python", "plugins")), plugins]
    from processing.core.Processing import Processing

    Processing.initialize()
    utils.plugin_paths = [plugins]
    utils.updateAvailablePlugins()
    assert utils.loadPlugin("geodet_qgis") and utils.startProcessingPlugin("geodet_qgis")
    reports = {
        name: (render if "picture" in job else detect)(**job)
        for name, job in json.loads(Path(jobs).read_text()).items()
    }
    QgsProject.instance().clear()
    assert utils.unloadPlugin("geodet_qgis")
    print(json.dumps(reports))
    application.exitQgis()


main(*sys.argv[1:])
