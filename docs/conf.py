import skcasper

project = "skcasper"
copyright = "2027, the skcasper developers"
release = skcasper.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.doctest",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
html_theme = "furo"
html_title = "skcasper"
default_role = "literal"

autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator",
    "exclude-members": "set_fit_request,set_predict_request,set_score_request,"
    "set_partial_fit_request,get_metadata_routing,score",
}
autodoc_typehints = "none"
numpydoc_show_class_members = False
# Examples in docstrings run under pytest.
doctest_test_doctest_blocks = ""
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "filename_pattern": r"\.py",
    "download_all_examples": False,
    "write_computation_times": False,
}
