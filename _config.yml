title: Vision Transformers from Scratch
author: The vitbook authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [_build, build, dist, runs, data, vitbook, tests, benchmarks, ".*", venv, "*.egg-info", "**.ipynb_checkpoints"]

execute:
  execute_notebooks: "off" # the site shows the stored outputs; book/tools/refresh.py makes them

sphinx:
  local_extensions:
    site_fixes: book/tools
    record_table: book/tools
  recursive_update: true
  config:
    html_static_path: [book/static]
    html_css_files: [book.css]
    mathjax_path: mathjax/tex-svg-full.js
    myst_heading_anchors: 3
    html_theme_options:
      navbar_persistent: [] # without this, the chapter menu is dead at phone width
