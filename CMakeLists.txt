cmake_minimum_required(VERSION 3.16.3...3.28.0 FATAL_ERROR)

project(UQSegmentation)

# The project has no public address yet. Set this, and scm_url in Resources/UQSegmentation.json, before publishing.
set(UQSegmentation_URL "https://example.org/UQSegmentation" CACHE STRING "Where the repository is published")

set(EXTENSION_HOMEPAGE "${UQSegmentation_URL}")
set(EXTENSION_CATEGORY "Segmentation")
set(EXTENSION_CONTRIBUTORS "The UQSegmentation contributors")
set(EXTENSION_DESCRIPTION "Shows where not to trust an nnU-Net's lesions, and gets them fixed with the least drawing. Research software, not a medical device.")
set(EXTENSION_ICONURL "${UQSegmentation_URL}/raw/main/Resources/UQSegmentation.png")
set(EXTENSION_SCREENSHOTURLS "${UQSegmentation_URL}/raw/main/Resources/Screenshots/review.png")
set(EXTENSION_DEPENDS NA)

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(UQSegmentation)
add_subdirectory(UQActiveLearning)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
