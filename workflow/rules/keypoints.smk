"""Other tools' keypoints, for the recordings whose row in the sheet names some."""


rule keypoints:
    input:
        once(admitted, paths.spec("{recording}", "keypoints")),
        store("track"),
    output:
        store("keypoints"),
    log:
        log_file("keypoints/{recording}"),
    conda:
        ENV
    resources:
        **needs("keypoints"),
    shell:
        script("keypoints", RECORDING)
