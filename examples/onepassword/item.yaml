# The Secret team-a/db, with the fields of one item.
apiVersion: onepassword.com/v1
kind: OnePasswordItem
metadata: {name: db, namespace: team-a}
type: Opaque
spec:
  itemPath: vaults/Team A/items/Database
