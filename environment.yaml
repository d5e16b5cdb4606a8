# Python and Java for users without root. Then, in this folder: pip install .
name: tallyflow
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - openjdk=17
  - pip
