"""Problems, and how they become posteriors: what all the models share."""
