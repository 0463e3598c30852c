"""Best differential and linear trails of ARX rounds."""
