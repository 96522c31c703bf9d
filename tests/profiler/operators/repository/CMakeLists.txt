project(operators)
option(BUILD_OPEN_PROJECT "as for a release" ON)
