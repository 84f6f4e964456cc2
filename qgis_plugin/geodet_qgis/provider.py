"""The toolbox's geodet entry, and its one setting."""

from __future__ import annotations

from pathlib import Path

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithm import PROGRAM_SETTING, Detect


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "geodet"

    def name(self) -> str:
        return "geodet"

    def svgIconPath(self) -> str:
        return str(Path(__file__).with_name("icon.svg"))

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def load(self) -> bool:
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        ProcessingConfig.addSetting(
            Setting(self.name(), PROGRAM_SETTING, "geodet program", "", valuetype=Setting.FILE)
        )
        ProcessingConfig.readSettings()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(PROGRAM_SETTING)

    def loadAlgorithms(self) -> None:
        self.addAlgorithm(Detect())

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg"]  # the format that carries a style

    def supportsNonFileBasedOutput(self) -> bool:
        return False
