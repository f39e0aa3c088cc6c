# The same stages as the Snakefile's. `fingerprint` always runs: it writes one digest for each
# later stage, of the raw data, parameters, code and library versions that the stage depends on.
# Raw data is no dependency here, because `dvc exp run` would commit it to git.
# A stage names only the sections that params.yaml must have; its digest covers the others.
# `polycue up-to-date` saves starting Snakemake for a stage that it has already computed.
stages:
  fingerprint:
    cmd: polycue fingerprint
    always_changed: true
    params:
      - params.yaml:
    outs:
      - data/fingerprints: {persist: true}
  ingest:
    cmd: polycue up-to-date ingest || snakemake ingest
    params: [dataset]
    deps: [data/fingerprints/ingest]
    outs:
      - data/ingest: {persist: true}
  align:
    cmd: polycue up-to-date align || snakemake align
    params: [streams]
    deps: [data/fingerprints/align, data/ingest]
    outs:
      - data/align: {persist: true}
  features:
    cmd: polycue up-to-date features || snakemake features
    params: [streams]
    deps: [data/fingerprints/features, data/align]
    outs:
      - data/features: {persist: true}
  reduce:
    cmd: polycue up-to-date reduce || snakemake reduce
    deps: [data/fingerprints/reduce, data/features]
    outs:
      - data/reduce: {persist: true}
  unimodal:
    cmd: polycue up-to-date unimodal || snakemake unimodal
    params: [tasks]
    deps: [data/fingerprints/unimodal, data/reduce]
    outs:
      - data/unimodal: {persist: true}
  fusion:
    cmd: polycue up-to-date fusion || snakemake fusion
    deps: [data/fingerprints/fusion, data/unimodal]
    outs:
      - data/fusion: {persist: true}
  evaluate:
    cmd: polycue up-to-date evaluate || snakemake evaluate
    params: [tasks]
    deps: [data/fingerprints/evaluate, data/fusion]
    outs:
      - data/evaluate: {persist: true}
      - results/groups.npz: {persist: true}
      - results/model.npz: {persist: true}
      - results/params.json: {persist: true, cache: false}
      - results/validation.json: {persist: true, cache: false}
      - results/metrics.json: {persist: true, cache: false}
    metrics:
      - results/summary.json: {persist: true, cache: false}
  report:
    cmd: polycue up-to-date report || snakemake report
    deps: [data/fingerprints/report, data/evaluate]
    outs:
      - data/report: {persist: true}
  save:
    # Makes DVC save the files that files.dvc lists.
    cmd: echo Open results/report.html
    deps: [results/report.html]
plots:
  - results/confusion:
      template: confusion
      x: predicted
      y: truth
