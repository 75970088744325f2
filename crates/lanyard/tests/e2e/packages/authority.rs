//! Who may read a blueprint, inject an object and push a package.
