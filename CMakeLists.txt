cmake_minimum_required(VERSION 3.28...3.31 FATAL_ERROR)

project(Shoulder)

# The catalog needs the three URLs, which wait for the repository's public address.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_CONTRIBUTORS "The SlicerShoulder contributors")
set(EXTENSION_DESCRIPTION "Segments the bones of the shoulder in CT, measures the joint, stages its osteoarthritis, measures the deltoid and the rotator cuff, and plans a replacement with generic implants. Measures the angles of an AP radiograph, and the glenoid in a routine MRI. Research software, not a medical device.")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(ShoulderSegment)
add_subdirectory(ArthroStage)
add_subdirectory(DeltoidQuant)
add_subdirectory(RadiographAngles)
add_subdirectory(ScapulaMRI)
add_subdirectory(ArthroPlan)

# The library goes beside the modules, with its weights. pyproject.toml tells the first run what to install.
file(GLOB_RECURSE library_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} shoulderkit/*)
list(FILTER library_files EXCLUDE REGEX "/__pycache__/|/\\.")
set(library_scripts ${library_files})
list(FILTER library_scripts INCLUDE REGEX "\\.py$")
list(FILTER library_files EXCLUDE REGEX "\\.py$")
slicerMacroBuildScriptedModule(NAME shoulderkit SCRIPTS ${library_scripts} RESOURCES ${library_files} pyproject.toml LICENSE)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
