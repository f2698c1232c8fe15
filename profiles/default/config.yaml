# Snakemake applies this profile by itself.
# The check keeps each stage's settings in a file, so file dates tell all that must run again.
# Snakemake's other triggers would also redo finished work for a new device or environment.
rerun-triggers: [mtime]
rerun-incomplete: true
keep-going: true
show-failed-logs: true
