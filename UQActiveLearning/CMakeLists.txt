# Written by scripts/list_module_files.py.
set(MODULE_NAME UQActiveLearning)

set(MODULE_PYTHON_SCRIPTS
  UQActiveLearning.py
  UQActiveLearningLib/__init__.py
  UQActiveLearningLib/canvas.py
  UQActiveLearningLib/correction.py
  UQActiveLearningLib/doubt_line.py
  UQActiveLearningLib/logic.py
  UQActiveLearningLib/packing.py
  UQActiveLearningLib/paint_tools.py
  UQActiveLearningLib/panel.py
  UQActiveLearningLib/plot.py
  UQActiveLearningLib/slice_views.py
  UQActiveLearningLib/stage.py
  UQActiveLearningLib/view_memory.py
  UQActiveLearningLib/working_box.py
  )

set(MODULE_PYTHON_RESOURCES
  Resources/Icons/UQActiveLearning.png
  Resources/UI/UQActiveLearning.ui
  )

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
