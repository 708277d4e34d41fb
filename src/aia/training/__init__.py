"""From features and keywords to a calibrated model and its report."""
