slicerMacroBuildScriptedModule(
  NAME ArthroPlan
  SCRIPTS ArthroPlan.py
  RESOURCES Resources/UI/ArthroPlan.ui Resources/Icons/ArthroPlan.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ArthroPlan.py)
endif()
