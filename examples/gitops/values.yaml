# Chart values for a hub that is run from Git.
image: {repository: registry.example/lanyard}
hubId: hub # a rebuilt hub needs the same one
modules: [secrets, access, packages]
watchNamespaces: [team-a]
inventoryNamespaces: [fleet]
