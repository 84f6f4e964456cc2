"""geodet in the QGIS Processing Toolbox. This runs in QGIS's Python and never imports geodet."""

from qgis.core import QgsApplication
from qgis.gui import QgisInterface

from .provider import Provider


class Plugin:
    def initProcessing(self) -> None:
        self._provider = Provider()
        QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        QgsApplication.processingRegistry().removeProvider(self._provider)


def classFactory(_: QgisInterface) -> Plugin:
    return Plugin()
