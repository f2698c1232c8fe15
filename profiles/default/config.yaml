# Snakemake applies this profile by itself.
# The check decides what runs again, from contents, so Snakemake needs no triggers or records.
rerun-triggers: [mtime]
rerun-incomplete: true
drop-metadata: true
# Priorities order the jobs, so no solver need be started for each.
scheduler: greedy
keep-going: true
show-failed-logs: true
# The workflow holds a lock of its own, which a killed run cannot leave behind.
nolock: true
