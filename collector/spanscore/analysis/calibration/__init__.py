"""How well judges agree with the people who answered the same task."""

from spanscore.analysis.calibration.calibrating import Calibration, calibrate
from spanscore.analysis.calibration.report import calibration_report
from spanscore.analysis.calibration.settings import Settings

__all__ = ["Calibration", "Settings", "calibrate", "calibration_report"]
