- id: internalize
  name: internalize
  description: Check that the host can resolve every GPU device symbol in the last build.
  language: python
  entry: internalize check
  # The build's files are not in the commit. They come from `args`, or from `inputs` in the settings file.
  pass_filenames: false
  always_run: true
