# Do not edit. Written by: LANYARD_BLESS=1 cargo test --workspace --bins chart
parts:
- crds: []
  roles:
    hub-id:
    - apiGroups:
      - ""
      resourceNames:
      - kube-system
      resources:
      - namespaces
      verbs:
      - get
    own:
    - apiGroups:
      - coordination.k8s.io
      resources:
      - leases
      verbs:
      - create
    - apiGroups:
      - coordination.k8s.io
      resourceNames:
      - $name
      resources:
      - leases
      verbs:
      - get
      - update
    watched:
    - apiGroups:
      - ""
      resources:
      - events
      verbs:
      - create
  policies:
    $name.secret-types:
      failurePolicy: Fail
      matchConditions:
      - expression: request.userInfo.username == 'system:serviceaccount:$namespace:$name'
        name: sent-by-lanyard
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ""
          apiVersions:
          - "*"
          operations:
          - CREATE
          - UPDATE
          resources:
          - secrets
      validations:
      - expression: "!(object.?type.orValue('') in ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token'])"
        messageExpression: "'Lanyard may not write a Secret of type ' + object.type + ', which mints a credential'"
        reason: Forbidden
    $name.tokens:
      failurePolicy: Fail
      matchConditions:
      - expression: request.userInfo.username == 'system:serviceaccount:$namespace:$name'
        name: sent-by-lanyard
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ""
          apiVersions:
          - "*"
          operations:
          - CREATE
          resources:
          - serviceaccounts/token
      validations:
      - expression: has(object.spec.expirationSeconds) && object.spec.expirationSeconds <= 600
        messageExpression: "'Lanyard may not ask for a token that lasts over 600 s'"
        reason: Forbidden
      - expression: "object.spec.?audiences.orValue([]).size() > 0 && object.spec.audiences.all(it, 'system:serviceaccount:' + request.namespace + ':' + request.name == request.userInfo.username ? it.startsWith('lanyard:') : it in ['$tokenAudiences'])"
        messageExpression: "'Lanyard may ask for a token only with audiences from its --token-audiences, or for itself with that of a cluster'"
        reason: Forbidden
- module: secrets
  crds:
  - secretsources.lanyard.dev
  - syncedsecrets.lanyard.dev
  - deliveryrecords.lanyard.dev
  - onepassworditems.onepassword.com
  - referencegrants.gateway.networking.k8s.io
  roles:
    edit:
    - apiGroups:
      - lanyard.dev
      resources:
      - syncedsecrets
      verbs:
      - get
      - list
      - watch
      - create
      - update
      - patch
      - delete
      - deletecollection
    - apiGroups:
      - lanyard.dev
      resources:
      - secretsources
      verbs:
      - get
      - list
      - watch
      - create
      - update
      - patch
      - delete
      - deletecollection
    - apiGroups:
      - onepassword.com
      resources:
      - onepassworditems
      verbs:
      - get
      - list
      - watch
      - create
      - update
      - patch
      - delete
      - deletecollection
    - apiGroups:
      - ""
      resourceNames:
      - $delegateAccounts
      resources:
      - serviceaccounts
      verbs:
      - use
    inventory:
    - apiGroups:
      - lanyard.dev
      resources:
      - secretsources
      verbs:
      - list
      - watch
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - get
    - apiGroups:
      - ""
      resourceNames:
      - $delegateAccounts
      resources:
      - serviceaccounts/token
      verbs:
      - create
    - apiGroups:
      - gateway.networking.k8s.io
      resources:
      - referencegrants
      verbs:
      - list
      - watch
    own:
    - apiGroups:
      - lanyard.dev
      resources:
      - deliveryrecords
      verbs:
      - list
      - watch
      - create
      - update
      - delete
    view:
    - apiGroups:
      - lanyard.dev
      resources:
      - syncedsecrets
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - lanyard.dev
      resources:
      - secretsources
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - onepassword.com
      resources:
      - onepassworditems
      verbs:
      - get
      - list
      - watch
    watched:
    - apiGroups:
      - lanyard.dev
      resources:
      - syncedsecrets
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - lanyard.dev
      resources:
      - syncedsecrets/status
      verbs:
      - patch
    - apiGroups:
      - lanyard.dev
      resources:
      - secretsources
      verbs:
      - list
      - watch
    - apiGroups:
      - lanyard.dev
      resources:
      - secretsources/status
      verbs:
      - patch
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - get
      - list
      - watch
      - create
      - update
      - delete
    - apiGroups:
      - ""
      resourceNames:
      - $delegateAccounts
      resources:
      - serviceaccounts/token
      verbs:
      - create
    - apiGroups:
      - onepassword.com
      resources:
      - onepassworditems
      verbs:
      - list
      - watch
      - patch
    - apiGroups:
      - onepassword.com
      resources:
      - onepassworditems/status
      verbs:
      - patch
    - apiGroups:
      - apps
      resources:
      - deployments
      verbs:
      - list
      - watch
      - patch
    - apiGroups:
      - apps
      resources:
      - statefulsets
      verbs:
      - list
      - patch
    - apiGroups:
      - apps
      resources:
      - daemonsets
      verbs:
      - list
      - patch
    - apiGroups:
      - ""
      resources:
      - namespaces
      verbs:
      - get
    - apiGroups:
      - gateway.networking.k8s.io
      resources:
      - referencegrants
      verbs:
      - list
      - watch
  policies:
    $name.claims.secrets:
      failurePolicy: Fail
      matchConditions:
      - expression: oldObject == null || oldObject.?spec != object.?spec
        name: spec-changes
      matchConstraints:
        resourceRules:
        - apiGroups:
          - lanyard.dev
          apiVersions:
          - "*"
          operations:
          - CREATE
          - UPDATE
          resources:
          - secretsources
      validations:
      - expression: >-
          request.resource.group != 'lanyard.dev' || request.resource.resource !=
          'secretsources' || dyn(object).?spec.?vault.?auth.?tokenSecretRef.?name.orValue('') ==
          '' ||
          authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?vault.?auth.?tokenSecretRef.?name.orValue('')).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?vault.?auth.?tokenSecretRef.?name.orValue('') + ', which spec.vault.auth.tokenSecretRef.name names'"
        reason: Forbidden
      - expression: >-
          request.resource.group != 'lanyard.dev' || request.resource.resource !=
          'secretsources' || dyn(object).?spec.?vault.?auth.?serviceAccount.?name.orValue('') ==
          '' ||
          authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(dyn(object).?spec.?vault.?auth.?serviceAccount.?name.orValue('')).check('use').allowed()
        messageExpression: "'to write this spec you need the verb use on ServiceAccount ' + dyn(object).?spec.?vault.?auth.?serviceAccount.?name.orValue('') + ', which spec.vault.auth.serviceAccount.name names'"
        reason: Forbidden
      - expression: >-
          request.resource.group != 'lanyard.dev' || request.resource.resource !=
          'secretsources' ||
          dyn(object).?spec.?vault.?auth.?appRole.?secretIdRef.?name.orValue('') == '' ||
          authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?vault.?auth.?appRole.?secretIdRef.?name.orValue('')).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?vault.?auth.?appRole.?secretIdRef.?name.orValue('') + ', which spec.vault.auth.appRole.secretIdRef.name names'"
        reason: Forbidden
      - expression: >-
          request.resource.group != 'lanyard.dev' || request.resource.resource !=
          'secretsources' ||
          dyn(object).?spec.?onePasswordConnect.?tokenSecretRef.?name.orValue('') == '' ||
          authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?onePasswordConnect.?tokenSecretRef.?name.orValue('')).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?onePasswordConnect.?tokenSecretRef.?name.orValue('') + ', which spec.onePasswordConnect.tokenSecretRef.name names'"
        reason: Forbidden
    $name.restarts:
      failurePolicy: Fail
      matchConditions:
      - expression: request.userInfo.username == 'system:serviceaccount:$namespace:$name'
        name: sent-by-lanyard
      matchConstraints:
        resourceRules:
        - apiGroups:
          - apps
          apiVersions:
          - "*"
          operations:
          - UPDATE
          resources:
          - deployments
        - apiGroups:
          - apps
          apiVersions:
          - "*"
          operations:
          - UPDATE
          resources:
          - statefulsets
        - apiGroups:
          - apps
          apiVersions:
          - "*"
          operations:
          - UPDATE
          resources:
          - daemonsets
      validations:
      - expression: "[dyn(oldObject).?spec.orValue({}), dyn(object).?spec.orValue({})].all(side, side.all(key, key in ['template'] || dyn(oldObject).?spec.orValue({})[?key] == dyn(object).?spec.orValue({})[?key]))"
        messageExpression: "'Lanyard may only restart a workload, not change its spec'"
        reason: Forbidden
      - expression: "[dyn(oldObject).?spec.?template.orValue({}), dyn(object).?spec.?template.orValue({})].all(side, side.all(key, key in ['metadata'] || dyn(oldObject).?spec.?template.orValue({})[?key] == dyn(object).?spec.?template.orValue({})[?key]))"
        messageExpression: "'Lanyard may only restart a workload, not change its spec.template'"
        reason: Forbidden
      - expression: "[dyn(oldObject).?spec.?template.?metadata.orValue({}), dyn(object).?spec.?template.?metadata.orValue({})].all(side, side.all(key, key in ['annotations'] || dyn(oldObject).?spec.?template.?metadata.orValue({})[?key] == dyn(object).?spec.?template.?metadata.orValue({})[?key]))"
        messageExpression: "'Lanyard may only restart a workload, not change its spec.template.metadata'"
        reason: Forbidden
      - expression: "[dyn(oldObject).?spec.?template.?metadata.?annotations.orValue({}), dyn(object).?spec.?template.?metadata.?annotations.orValue({})].all(side, side.all(key, key in ['operator.1password.io/last-restarted'] || dyn(oldObject).?spec.?template.?metadata.?annotations.orValue({})[?key] == dyn(object).?spec.?template.?metadata.?annotations.orValue({})[?key]))"
        messageExpression: "'Lanyard may only restart a workload, not change its spec.template.metadata.annotations'"
        reason: Forbidden
      - expression: "[dyn(oldObject).?metadata.?annotations.orValue({}), dyn(object).?metadata.?annotations.orValue({})].all(side, side.all(key, key in ['lanyard.dev/restarted-for', 'deprecated.daemonset.template.generation'] || dyn(oldObject).?metadata.?annotations.orValue({})[?key] == dyn(object).?metadata.?annotations.orValue({})[?key]))"
        messageExpression: "'Lanyard may only restart a workload, not change its metadata.annotations'"
        reason: Forbidden
      - expression: dyn(oldObject).?metadata.?labels == dyn(object).?metadata.?labels
        messageExpression: "'Lanyard may only restart a workload, not change its metadata.labels'"
        reason: Forbidden
      - expression: >-
          dyn(oldObject).?metadata.?ownerReferences ==
          dyn(object).?metadata.?ownerReferences
        messageExpression: "'Lanyard may only restart a workload, not change its metadata.ownerReferences'"
        reason: Forbidden
      - expression: >-
          dyn(object).?metadata.?finalizers.orValue([]) ==
          dyn(oldObject).?metadata.?finalizers.orValue([]) || dyn(object).?metadata.?finalizers.orValue([]) ==
          dyn(oldObject).?metadata.?finalizers.orValue([]).filter(it, it !=
          'onepassword.com/finalizer.secret')
        messageExpression: "'Lanyard may only restart a workload, not change its metadata.finalizers'"
        reason: Forbidden
- module: access
  crds:
  - clusterprofiles.multicluster.x-k8s.io
  roles:
    inventory:
    - apiGroups:
      - multicluster.x-k8s.io
      resources:
      - clusterprofiles
      verbs:
      - list
      - watch
      - create
      - update
    - apiGroups:
      - multicluster.x-k8s.io
      resources:
      - clusterprofiles/status
      verbs:
      - patch
    own:
    - apiGroups:
      - ""
      resourceNames:
      - $name
      resources:
      - serviceaccounts/token
      verbs:
      - create
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - get
      - list
      - watch
      - update
  policies: {}
