# What `fetch` and `convert` put in corpus/SET/. A line is `target: source` or
# `target: [source, options for reading it]`. A .spacy target is converted; others are copied.
#
#   train/, dev/  the partly annotated corpora
#   test/         fully labelled sentences
#   local/        each training corpus's own test set
#   documents/    test/ as documents, for models that use context
#   raw/          the one of those on which context itself is measured
#   adapt/        fully labelled sentences for fine-tuning
#   teacher/      the corpus of NITE's teacher
#   text/         other text, for its student; the labels are not read

sample:
  folder: sample
  files:
    train/chemical.spacy: chemical/train.tsv
    train/disease.spacy: disease/train.tsv
    train/gene.spacy: gene/train.tsv
    dev/chemical.spacy: chemical/dev.tsv
    dev/disease.spacy: disease/dev.tsv
    dev/gene.spacy: gene/dev.tsv
    local/chemical.spacy: chemical/dev.tsv
    local/disease.spacy: disease/dev.tsv
    local/gene.spacy: gene/dev.tsv
    test/sample.spacy: test.tsv
    documents/sample.spacy: documents/dev.jsonl
    raw/sample.spacy: documents/dev.jsonl
    adapt/sample/train.tsv: test.tsv
    adapt/sample/dev.tsv: incomplete/train.tsv
    teacher/train.spacy: disease/train.tsv
    teacher/dev.spacy: disease/dev.tsv
    teacher/judged/on-dev.spacy: disease/dev.tsv
    teacher/judged/on-test.spacy: [test.tsv, {types: [Disease]}]
    text/chemical.tsv: chemical/train.tsv
    text/gene.tsv: gene/train.tsv

conll:
  folder: assets
  terms: The text of CoNLL-2003 is Reuters', and is for research use only.
  files:
    train/PER.spacy: conll2003_converted/PER/train.tsv
    train/LOC.spacy: conll2003_converted/LOC/train.tsv
    train/ORG.spacy: conll2003_converted/ORG/train.tsv
    train/MISC.spacy: conll2003_converted/MISC/train.tsv
    dev/PER.spacy: conll2003_converted/PER/devel.tsv
    dev/LOC.spacy: conll2003_converted/LOC/devel.tsv
    dev/ORG.spacy: conll2003_converted/ORG/devel.tsv
    dev/MISC.spacy: conll2003_converted/MISC/devel.tsv
    local/PER.spacy: conll2003_converted/PER/devel.tsv
    local/LOC.spacy: conll2003_converted/LOC/devel.tsv
    local/ORG.spacy: conll2003_converted/ORG/devel.tsv
    local/MISC.spacy: conll2003_converted/MISC/devel.tsv
    test/CoNLL.spacy: conll2003_converted/test.tsv
    documents/CoNLL.spacy: conll2003_converted/test.tsv
    raw/CoNLL.spacy: conll2003_converted/test.tsv
    adapt/CoNLL/train.tsv: conll2003_converted/train.tsv
    adapt/CoNLL/dev.tsv: conll2003_converted/devel.tsv
    teacher/train.spacy: conll2003_converted/PER/train.tsv
    teacher/dev.spacy: conll2003_converted/PER/devel.tsv
    teacher/judged/on-dev.spacy: conll2003_converted/PER/devel.tsv
    teacher/judged/on-test.spacy: [conll2003_converted/test.tsv, {types: [PER]}]
    text/LOC.tsv: conll2003_converted/LOC/train.tsv
    text/ORG.tsv: conll2003_converted/ORG/train.tsv
    text/MISC.tsv: conll2003_converted/MISC/train.tsv

biomed:
  folder: assets
  terms: The splits are those of Crichton et al. 2017; each corpus keeps its own terms.
  files:
    train/BC2GM.spacy: train/BC2GM-IOBES/train.tsv
    train/BC4CHEMD.spacy: train/BC4CHEMD-IOBES/train.tsv
    train/NCBI.spacy: train/NCBI-IOBES/train.tsv
    train/JNLPBA.spacy: [train/JNLPBA/train.tsv, &gp {rename: {protein: GP}}]
    train/Linnaeus.spacy: train/linnaeus-IOBES/train.tsv
    dev/BC2GM.spacy: train/BC2GM-IOBES/devel.tsv
    dev/BC4CHEMD.spacy: train/BC4CHEMD-IOBES/devel.tsv
    dev/NCBI.spacy: train/NCBI-IOBES/devel.tsv
    dev/JNLPBA.spacy: [train/JNLPBA/devel.tsv, *gp]
    dev/Linnaeus.spacy: train/linnaeus-IOBES/devel.tsv
    local/BC2GM.spacy: train/BC2GM-IOBES/test.tsv
    local/BC4CHEMD.spacy: train/BC4CHEMD-IOBES/test.tsv
    local/NCBI.spacy: train/NCBI-IOBES/test.tsv
    local/JNLPBA.spacy: [train/JNLPBA/test.tsv, *gp]
    local/Linnaeus.spacy: train/linnaeus-IOBES/test.tsv
    test/BC5CDR.spacy: eval/BC5CDR-IOBES/test.tsv
    test/BioNLP13CG.spacy: eval/BioNLP13CG-IOBES/test.tsv
    test/BioNLP11ID.spacy: eval/BioNLP11ID-IOBES/test.tsv
    documents/BC5CDR.spacy: abstracts/BC5CDR/test.pubtator
    # These two files mark no documents, so runs of neighbouring sentences stand in for them.
    documents/BioNLP13CG.spacy: [eval/BioNLP13CG-IOBES/test.tsv, {group_sentences: 10}]
    documents/BioNLP11ID.spacy: [eval/BioNLP11ID-IOBES/test.tsv, {group_sentences: 30}]
    raw/BC5CDR.spacy: abstracts/BC5CDR/test.pubtator
    adapt/BC5CDR/train.tsv: eval/BC5CDR-IOBES/train.tsv
    adapt/BC5CDR/dev.tsv: eval/BC5CDR-IOBES/devel.tsv
    teacher/train.spacy: train/NCBI-IOBES/train.tsv
    teacher/dev.spacy: train/NCBI-IOBES/devel.tsv
    teacher/judged/on-dev.spacy: train/NCBI-IOBES/devel.tsv
    teacher/judged/on-test.spacy: train/NCBI-IOBES/test.tsv
    text/PubMedQA.jsonl: ori_pqal.json
    # Not named after their splits, as a folder's dev file would be kept out of training.
    text/BC5CDR-1.tsv: eval/BC5CDR-IOBES/devel.tsv
    text/BC5CDR-2.tsv: eval/BC5CDR-IOBES/train.tsv
    text/BC2GM.tsv: train/BC2GM-IOBES/train.tsv
    text/JNLPBA.tsv: train/JNLPBA/train.tsv

# The studies (weak supervision, teaching, labelling) each need a certain public corpus, so theirs
# are the same for conll and biomed. `prepare` makes them, and derives a few more.
studies-conll: &studies
  folder: assets
  terms: The text of CoNLL-2003 is Reuters', and is for research use only.
  files:
    news/train.conll: conll2003/eng.train.bio.conll
    news/dev.conll: conll2003/eng.dev.bio.conll
    news/test.conll: conll2003/eng.test.bio.conll
    corrected/test.spacy: conll2003_corrected/test.conll
    half-the-names.spacy: conll2003_incomplete/half-the-names.jsonl
    1000-mentions.spacy: conll2003_incomplete/1000-mentions.jsonl
    names.tsv: names/dict_core.txt
    untyped-names.txt: names/dict_full.txt
    chemical/train.tsv: train/BC4CHEMD-IOBES/train.tsv
    chemical/dev.tsv: train/BC4CHEMD-IOBES/devel.tsv
    disease/train.spacy:
      - abstracts/NCBI/train.pubtator
      - &disease
        rename:
          {SpecificDisease: Disease, DiseaseClass: Disease, Modifier: Disease, CompositeMention: Disease}
    disease/dev.spacy: [abstracts/NCBI/devel.pubtator, *disease]
    subtypes/train.spacy: abstracts/NCBI/train.pubtator
    subtypes/test.spacy: abstracts/NCBI/test.pubtator
    new-domain/train.spacy: abstracts/BC5CDR/traindev.pubtator
    new-domain/test.spacy: abstracts/BC5CDR/test.pubtator
    diseases/home-dev.spacy: [abstracts/NCBI/devel.pubtator, *disease]
    diseases/home-test.spacy: [abstracts/NCBI/test.pubtator, *disease]
    diseases/new-test.spacy: [abstracts/BC5CDR/test.pubtator, {types: [Disease]}]

studies-biomed: *studies

# Stand-ins, which show only that the steps run.
studies-sample:
  folder: sample
  files:
    news/train.conll: gene/train.tsv
    news/dev.conll: gene/dev.tsv
    news/test.conll: test.tsv
    corrected/test.spacy: [test.tsv, {types: [Chemical, Disease]}]
    half-the-names.spacy: incomplete/train.tsv
    1000-mentions.spacy: incomplete/train.tsv
    names.tsv: names.tsv
    untyped-names.txt: untyped-names.txt
    chemical/train.tsv: chemical/train.tsv
    chemical/dev.tsv: chemical/dev.tsv
    disease/train.spacy: disease/train.tsv
    disease/dev.spacy: disease/dev.tsv
    subtypes/train.spacy: subtypes/train.tsv
    subtypes/test.spacy: subtypes/train.tsv
    new-domain/train.spacy: documents/train.jsonl
    new-domain/test.spacy: documents/dev.jsonl
    diseases/home-dev.spacy: disease/dev.tsv
    diseases/home-test.spacy: [test.tsv, {types: [Disease]}]
    diseases/new-test.spacy: [documents/dev.jsonl, {types: [Disease]}]
