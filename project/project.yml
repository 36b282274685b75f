title: "One tagger from partly annotated corpora"
description: >
  Huang et al. 2019 and Tang et al. 2017, on a sample or on the papers' data. Set variables after
  the folder: `spacy project run all . --vars.dataset conll --vars.vectors en_core_web_lg`.

vars:
  # sample, conll or biomed. CoNLL-2003's text is Reuters', and is for research use only.
  dataset: "sample"
  # A local folder laid out as in manifest.tsv, in place of the download.
  corpora: ""
  # A pipeline with word vectors, by name or folder.
  vectors: ""
  gpu_id: -1
  # The paper's grid is 0,0.2,0.4,0.6,0.8,1.
  grid: "0,0.4,1"
  sizes: "50,100,250,500"

directories: ["assets", "corpus", "training", "metrics"]

workflows:
  all: [fetch, convert, train, evaluate, train-multitask, compare, teach]
  paper: [fetch, convert, table2, table6, curves, sweep, spacy-ner, report]
  nite: [fetch, convert, teach, ablate, report]
  best: [fetch, convert, train-best, ablate-best, report]
  fast: [fetch, convert, train-fast, evaluate-fast]

# The files of a step depend on the data set, and one step may hold a dozen trainings. So in place
# of deps and outputs, each run records a hash of its inputs, and is skipped while that holds.
commands:
  - name: fetch
    help: "Download and verify the corpora, or copy them from `corpora`"
    script: ['python scripts/fetch.py ${vars.dataset} "--corpora=${vars.corpora}"']
    no_skip: true

  - name: convert
    help: "Convert each file with `partial-ner convert`"
    script: ['python scripts/convert.py ${vars.dataset}']
    no_skip: true

  - name: train
    help: "Train Unified-00"
    script: ['python scripts/train.py ${vars.dataset} unified-00 "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: evaluate
    help: "Evaluate Unified-00 globally and locally"
    script: ['python scripts/evaluate.py ${vars.dataset} unified-00']
    no_skip: true

  - name: train-multitask
    help: "Train the multi-task baseline"
    script: ['python scripts/train.py ${vars.dataset} multitask "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: compare
    help: "Compare the two with `partial-ner compare`"
    script: ['python scripts/compare.py ${vars.dataset}']
    no_skip: true

  - name: teach
    help: "Train a teacher, and a NITE student on other text"
    script: ['python scripts/nite.py teach ${vars.dataset} "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: table2
    help: "Evaluate the four models globally, over the seeds"
    script: ['python scripts/paper.py table2 ${vars.dataset} "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: table6
    help: "Evaluate them locally, beside single-task models"
    script: ['python scripts/paper.py table6 ${vars.dataset} "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: curves
    help: "Fine-tune them on a few fully labelled sentences"
    script: ['python scripts/curves.py ${vars.dataset} --sizes=${vars.sizes} "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: sweep
    help: "Train with each pair of discounts on the grid"
    script: ['python scripts/paper.py sweep ${vars.dataset} --grid=${vars.grid} "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: spacy-ner
    help: "Train spaCy's `ner` on the naive merge, and on each corpus"
    script: ['python scripts/paper.py spacy-ner ${vars.dataset} "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: ablate
    help: "Teach with each selection rule, on clean and corrupted labels"
    script: ['python scripts/nite.py ablate ${vars.dataset} "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: merge
    help: "Merge a chemical and a disease model (needs biomed converted)"
    script: ['python scripts/combine.py merge "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: add-type
    help: "Add MISC to a model of the other types (needs conll converted)"
    script: ['python scripts/combine.py add-type "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: train-best
    help: "Train and evaluate the strongest recipe (needs the floret and transformers extras)"
    script: ['python scripts/best.py train ${vars.dataset} "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: ablate-best
    help: "Separate what its method gains from what its encoder gains"
    script: ['python scripts/best.py ablate ${vars.dataset} "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: train-fast
    help: "Train the fast preset"
    script: ['python scripts/train.py ${vars.dataset} fast "--vectors=${vars.vectors}" --gpu-id=${vars.gpu_id}']
    no_skip: true

  - name: evaluate-fast
    help: "Evaluate it globally and locally"
    script: ['python scripts/evaluate.py ${vars.dataset} fast']
    no_skip: true

  - name: report
    help: "Write the metrics as tables and charts"
    script: ['python scripts/report.py']
    no_skip: true

  - name: update-docs
    help: "Put those tables and charts in the docs"
    script: ['python scripts/report.py --docs']
    no_skip: true
