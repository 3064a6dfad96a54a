"""The pages for calibration."""
