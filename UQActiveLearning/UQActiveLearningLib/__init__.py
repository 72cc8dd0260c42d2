"""The UQActiveLearning module: `scene` has its logic, and `panel` its widgets."""
