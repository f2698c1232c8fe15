"""The config, the sheet, the plan, time, and where files lie."""
