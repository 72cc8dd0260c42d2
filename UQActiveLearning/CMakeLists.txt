# Written by scripts/list_module_files.py.
set(MODULE_NAME UQActiveLearning)

set(MODULE_PYTHON_SCRIPTS
  UQActiveLearning.py
  UQActiveLearningLib/__init__.py
  UQActiveLearningLib/panel/__init__.py
  UQActiveLearningLib/panel/paint_tools.py
  UQActiveLearningLib/panel/panel.py
  UQActiveLearningLib/panel/start_part.py
  UQActiveLearningLib/scene/__init__.py
  UQActiveLearningLib/scene/canvas.py
  UQActiveLearningLib/scene/correction.py
  UQActiveLearningLib/scene/correction_state.py
  UQActiveLearningLib/scene/doubt_line.py
  UQActiveLearningLib/scene/logic.py
  UQActiveLearningLib/scene/mark_signs.py
  UQActiveLearningLib/scene/plot.py
  UQActiveLearningLib/scene/remote_session.py
  UQActiveLearningLib/scene/slice_views.py
  UQActiveLearningLib/scene/stage.py
  UQActiveLearningLib/scene/structures.py
  UQActiveLearningLib/scene/view_memory.py
  UQActiveLearningLib/scene/working_box.py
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
