# Do not edit. Written by: LANYARD_BLESS=1 cargo test --workspace --bins
settings:
  advertise-address:
    path: peering.advertiseAddress
    form: one
    default: ""
    guarded: false
    passing: argument
  advertise-ca-configmap:
    path: peering.advertiseCaConfigMap
    form: one
    default: ""
    guarded: false
    passing: file
    source: configMap
    volume: advertise-ca
    folder: /etc/lanyard/advertise-ca
    file: ca.crt
    keyFlag: ""
    pathFlag: advertise-ca-file
    variable: ""
  advertise-public-ca:
    path: peering.advertisePublicCa
    form: switch
    default: "false"
    guarded: false
    passing: argument
  allow-empty-values:
    path: onePassword.allowEmptyValues
    form: switch
    default: "false"
    guarded: false
    passing: argument
  allowed-hosts:
    path: allowedHosts
    form: list
    default: ""
    guarded: true
    passing: argument
  auto-restart:
    path: autoRestart
    form: switch
    default: "false"
    guarded: false
    passing: variable
    variable: AUTO_RESTART
  certificate-lifetime:
    path: peering.certificateLifetime
    form: one
    default: 30d
    guarded: false
    passing: argument
  cluster-id:
    path: peering.clusterId
    form: one
    default: ""
    guarded: false
    passing: argument
  connect-ca-secret:
    path: onePassword.caSecret
    form: one
    default: ""
    guarded: false
    needs: connect-token-secret
    passing: file
    source: secret
    volume: connect-ca
    folder: /etc/lanyard/connect-ca
    file: tls.crt
    keyFlag: ""
    pathFlag: connect-ca-file
    variable: ""
  connect-host:
    path: onePassword.connectHost
    form: one
    default: http://onepassword-connect:8080
    guarded: false
    needs: connect-token-secret
    passing: variable
    variable: OP_CONNECT_HOST
  connect-token-key:
    path: onePassword.token.key
    form: one
    default: token
    guarded: false
    needs: connect-token-secret
    passing: none
  connect-token-secret:
    path: onePassword.token.name
    form: one
    default: ""
    guarded: true
    passing: file
    source: secret
    volume: connect-token
    folder: /etc/lanyard/connect-token
    file: token
    keyFlag: connect-token-key
    pathFlag: connect-token-file
    variable: OP_CONNECT_TOKEN
  default-token-namespaces:
    path: onePassword.defaultTokenNamespaces
    form: list
    default: ""
    guarded: true
    needs: connect-token-secret
    passing: argument
  enable-annotations:
    path: onePassword.enableAnnotations
    form: switch
    default: "false"
    guarded: false
    passing: argument
  function:
    path: packages.functions
    form: repeated
    default: ""
    guarded: false
    passing: argument
  injectable-kinds:
    path: injectableKinds
    form: list
    default: >-
      clusterprofiles.multicluster.x-k8s.io,configmaps,workloadclusters.infra.nephio.org
    guarded: true
    passing: scope
  key-type:
    path: peering.keyType
    form: one
    default: ed25519
    guarded: false
    passing: argument
  log-level:
    path: logLevel
    form: one
    default: info
    guarded: false
    passing: argument
  namespace-memory-budget:
    path: budgets.namespaceMemory
    form: one
    default: "64"
    guarded: true
    passing: argument
  namespace-read-budget:
    path: budgets.namespaceReads
    form: one
    default: "2000"
    guarded: true
    passing: argument
  namespace-source-budget:
    path: budgets.namespaceSources
    form: one
    default: "200"
    guarded: true
    passing: argument
  no-proxy:
    path: proxy.noProxy
    form: list
    default: ""
    guarded: true
    needs: proxy
    passing: argument
  platform-namespaces:
    path: platformNamespaces
    form: list
    default: ""
    guarded: true
    passing: scope
  polling-interval:
    path: onePassword.pollingInterval
    form: one
    default: "600"
    guarded: false
    passing: variable
    variable: POLLING_INTERVAL
  proxy:
    path: proxy.url
    form: one
    default: ""
    guarded: true
    passing: argument
  proxy-credentials-secret:
    path: proxy.credentialsSecret
    form: one
    default: ""
    guarded: false
    needs: proxy
    passing: file
    source: secret
    volume: proxy
    folder: /etc/lanyard/proxy
    file: credentials
    keyFlag: ""
    pathFlag: proxy-credentials-file
    variable: ""
  removal-delay:
    path: removalDelay
    form: one
    default: 1h
    guarded: true
    passing: argument
  repository-interval:
    path: packages.repositoryInterval
    form: one
    default: 30s
    guarded: false
    passing: argument
  shared-roles:
    path: peering.sharedRoles
    form: switch
    default: "true"
    guarded: false
    passing: none
  slice-defaults:
    path: peering.sliceDefaults
    form: one
    default: cpu=4,memory=8Gi,pods=110,ephemeral-storage=20Gi
    guarded: false
    passing: argument
  slice-role:
    path: peering.sliceRole
    form: one
    default: lanyard-slice-workloads
    guarded: true
    passing: scope
  tenant-ceiling:
    path: peering.tenantCeiling
    form: one
    default: ""
    guarded: true
    passing: argument
  total-memory-budget:
    path: budgets.totalMemory
    form: one
    default: "448"
    guarded: true
    passing: argument
  watch-selector:
    path: watchSelector
    form: one
    default: ""
    guarded: true
    passing: scope
parts:
- requires: []
  memoryLimitGibibytes: 0
  settings:
  - log-level
  - watch-selector
  - allowed-hosts
  - proxy
  - no-proxy
  - proxy-credentials-secret
  - removal-delay
  crds: []
  wholeCrds: []
  roles:
    cluster:
    - apiGroups:
      - ""
      resources:
      - namespaces
      verbs:
      - list
      - watch
      ifSet: watch-selector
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
    - apiGroups:
      - ""
      resourceNames:
      - $name
      resources:
      - serviceaccounts
      verbs:
      - get
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - create
    - apiGroups:
      - ""
      resourceNames:
      - lanyard-hub-id
      resources:
      - secrets
      verbs:
      - get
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
  writes: status
  requires: []
  memoryLimitGibibytes: 1
  settings:
  - platform-namespaces
  - connect-token-secret
  - connect-token-key
  - connect-host
  - connect-ca-secret
  - default-token-namespaces
  - polling-interval
  - auto-restart
  - enable-annotations
  - allow-empty-values
  - namespace-memory-budget
  - namespace-source-budget
  - namespace-read-budget
  - total-memory-budget
  crds:
  - secretsources.lanyard.dev
  - syncedsecrets.lanyard.dev
  - deliveryrecords.lanyard.dev
  - onepassworditems.onepassword.com
  - clustergrants.lanyard.dev
  - grantedclusters.lanyard.dev
  - referencegrants.gateway.networking.k8s.io
  wholeCrds: []
  roles:
    cluster:
    - apiGroups:
      - ""
      resourceNames:
      - $boundNamespaces
      resources:
      - namespaces
      verbs:
      - get
    - apiGroups:
      - ""
      resources:
      - namespaces
      verbs:
      - list
      - watch
      ifSet: platform-namespaces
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
      - lanyard.dev
      resources:
      - clustergrants
      verbs:
      - list
      - watch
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
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - get
      - list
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
    - apiGroups:
      - lanyard.dev
      resources:
      - grantedclusters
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
      - argoproj.io
      resources:
      - rollouts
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
      - lanyard.dev
      resources:
      - grantedclusters
      verbs:
      - list
      - watch
      - create
      - update
      - delete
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
          'secretsources' || dyn(object).?spec.?vault.?auth.?cert.?secretRef.?name.orValue('') ==
          '' ||
          authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?vault.?auth.?cert.?secretRef.?name.orValue('')).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?vault.?auth.?cert.?secretRef.?name.orValue('') + ', which spec.vault.auth.cert.secretRef.name names'"
        reason: Forbidden
      - expression: >-
          request.resource.group != 'lanyard.dev' || request.resource.resource !=
          'secretsources' ||
          dyn(object).?spec.?onePasswordConnect.?tokenSecretRef.?name.orValue('') == '' ||
          authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?onePasswordConnect.?tokenSecretRef.?name.orValue('')).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?onePasswordConnect.?tokenSecretRef.?name.orValue('') + ', which spec.onePasswordConnect.tokenSecretRef.name names'"
        reason: Forbidden
      - expression: >-
          request.resource.group != 'lanyard.dev' || request.resource.resource !=
          'secretsources' || dyn(object).?spec.?aws.?auth.?serviceAccount.?name.orValue('') == ''
          ||
          authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(dyn(object).?spec.?aws.?auth.?serviceAccount.?name.orValue('')).check('use').allowed()
        messageExpression: "'to write this spec you need the verb use on ServiceAccount ' + dyn(object).?spec.?aws.?auth.?serviceAccount.?name.orValue('') + ', which spec.aws.auth.serviceAccount.name names'"
        reason: Forbidden
      - expression: >-
          request.resource.group != 'lanyard.dev' || request.resource.resource !=
          'secretsources' || dyn(object).?spec.?aws.?auth.?accessKeySecretRef.?name.orValue('') ==
          '' ||
          authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?aws.?auth.?accessKeySecretRef.?name.orValue('')).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?aws.?auth.?accessKeySecretRef.?name.orValue('') + ', which spec.aws.auth.accessKeySecretRef.name names'"
        reason: Forbidden
      - expression: >-
          request.resource.group != 'lanyard.dev' || request.resource.resource !=
          'secretsources' || dyn(object).?spec.?gcp.?auth.?serviceAccount.?name.orValue('') == ''
          ||
          authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(dyn(object).?spec.?gcp.?auth.?serviceAccount.?name.orValue('')).check('use').allowed()
        messageExpression: "'to write this spec you need the verb use on ServiceAccount ' + dyn(object).?spec.?gcp.?auth.?serviceAccount.?name.orValue('') + ', which spec.gcp.auth.serviceAccount.name names'"
        reason: Forbidden
      - expression: >-
          request.resource.group != 'lanyard.dev' || request.resource.resource !=
          'secretsources' || dyn(object).?spec.?gcp.?auth.?keySecretRef.?name.orValue('') == '' ||
          authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?gcp.?auth.?keySecretRef.?name.orValue('')).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?gcp.?auth.?keySecretRef.?name.orValue('') + ', which spec.gcp.auth.keySecretRef.name names'"
        reason: Forbidden
      - expression: >-
          request.resource.group != 'lanyard.dev' || request.resource.resource !=
          'secretsources' || dyn(object).?spec.?azure.?auth.?serviceAccount.?name.orValue('') ==
          '' ||
          authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(dyn(object).?spec.?azure.?auth.?serviceAccount.?name.orValue('')).check('use').allowed()
        messageExpression: "'to write this spec you need the verb use on ServiceAccount ' + dyn(object).?spec.?azure.?auth.?serviceAccount.?name.orValue('') + ', which spec.azure.auth.serviceAccount.name names'"
        reason: Forbidden
      - expression: >-
          request.resource.group != 'lanyard.dev' || request.resource.resource !=
          'secretsources' ||
          dyn(object).?spec.?azure.?auth.?clientSecret.?secretRef.?name.orValue('') == '' ||
          authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?azure.?auth.?clientSecret.?secretRef.?name.orValue('')).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?azure.?auth.?clientSecret.?secretRef.?name.orValue('') + ', which spec.azure.auth.clientSecret.secretRef.name names'"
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
        - apiGroups:
          - argoproj.io
          apiVersions:
          - "*"
          operations:
          - UPDATE
          resources:
          - rollouts
      validations:
      - expression: "[dyn(oldObject).?spec.orValue({}), dyn(object).?spec.orValue({})].all(side, side.all(key, key in (request.resource.group == 'apps' ? ['template'] : ['restartAt']) || dyn(oldObject).?spec.orValue({})[?key] == dyn(object).?spec.orValue({})[?key]))"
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
      - expression: "[dyn(oldObject).?metadata.?annotations.orValue({}), dyn(object).?metadata.?annotations.orValue({})].all(side, side.all(key, key in (request.resource.group == 'apps' ? ['lanyard.dev/restarted-for', 'deprecated.daemonset.template.generation'] : ['lanyard.dev/restarted-for']) || dyn(oldObject).?metadata.?annotations.orValue({})[?key] == dyn(object).?metadata.?annotations.orValue({})[?key]))"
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
          dyn(oldObject).?metadata.?finalizers.orValue([]) || (request.resource.group == 'apps' &&
          dyn(object).?metadata.?finalizers.orValue([]) ==
          dyn(oldObject).?metadata.?finalizers.orValue([]).filter(it, it != 'onepassword.com/finalizer.secret'))
        messageExpression: "'Lanyard may only restart a workload, not change its metadata.finalizers'"
        reason: Forbidden
    $name.secret-refs:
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
          - syncedsecrets
      validations:
      - expression: size(variables.secretRefs) <= 16
        messageExpression: "'use at most 16 secretRef entries'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 0 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[0]['space']).name(variables.secretRefs[0]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[0]['space'] + '/' + variables.secretRefs[0]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 1 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[1]['space']).name(variables.secretRefs[1]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[1]['space'] + '/' + variables.secretRefs[1]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 2 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[2]['space']).name(variables.secretRefs[2]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[2]['space'] + '/' + variables.secretRefs[2]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 3 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[3]['space']).name(variables.secretRefs[3]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[3]['space'] + '/' + variables.secretRefs[3]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 4 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[4]['space']).name(variables.secretRefs[4]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[4]['space'] + '/' + variables.secretRefs[4]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 5 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[5]['space']).name(variables.secretRefs[5]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[5]['space'] + '/' + variables.secretRefs[5]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 6 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[6]['space']).name(variables.secretRefs[6]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[6]['space'] + '/' + variables.secretRefs[6]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 7 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[7]['space']).name(variables.secretRefs[7]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[7]['space'] + '/' + variables.secretRefs[7]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 8 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[8]['space']).name(variables.secretRefs[8]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[8]['space'] + '/' + variables.secretRefs[8]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 9 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[9]['space']).name(variables.secretRefs[9]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[9]['space'] + '/' + variables.secretRefs[9]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 10 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[10]['space']).name(variables.secretRefs[10]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[10]['space'] + '/' + variables.secretRefs[10]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 11 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[11]['space']).name(variables.secretRefs[11]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[11]['space'] + '/' + variables.secretRefs[11]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 12 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[12]['space']).name(variables.secretRefs[12]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[12]['space'] + '/' + variables.secretRefs[12]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 13 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[13]['space']).name(variables.secretRefs[13]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[13]['space'] + '/' + variables.secretRefs[13]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 14 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[14]['space']).name(variables.secretRefs[14]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[14]['space'] + '/' + variables.secretRefs[14]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: >-
          size(variables.secretRefs) <= 15 ||
          authorizer.group('').resource('secrets').namespace(variables.secretRefs[15]['space']).name(variables.secretRefs[15]['name']).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.secretRefs[15]['space'] + '/' + variables.secretRefs[15]['name'] + ', which a secretRef names'"
        reason: Forbidden
      - expression: "!variables.adopts || authorizer.group('').resource('secrets').namespace(request.namespace).name(variables.target).check('get').allowed()"
        messageExpression: "'to write this spec you need the verb get on Secret ' + variables.target + ', which target.adopt takes over'"
        reason: Forbidden
      - expression: "!variables.adopts || authorizer.group('').resource('secrets').namespace(request.namespace).name(variables.target).check('update').allowed()"
        messageExpression: "'to write this spec you need the verb update on Secret ' + variables.target + ', which target.adopt takes over'"
        reason: Forbidden
      - expression: "!variables.adopts || authorizer.group('').resource('secrets').namespace(request.namespace).name(variables.target).check('delete').allowed()"
        messageExpression: "'to write this spec you need the verb delete on Secret ' + variables.target + ', which target.adopt takes over'"
        reason: Forbidden
      variables:
      - expression: "dyn(object).?spec.?from.orValue([]).filter(it, dyn(it.?secretRef.orValue(dyn(null))) != null).map(it, {'space': string(dyn(dyn(it).?secretRef.?namespace.orValue('')) == null || dyn(dyn(it).?secretRef.?namespace.orValue('')) == '' ? dyn(request.namespace) : dyn(dyn(it).?secretRef.?namespace.orValue(''))), 'name': string(it.secretRef.name)})"
        name: secretRefs
      - expression: "string(dyn(dyn(object).?spec.?target.?name.orValue('')) == null || dyn(dyn(object).?spec.?target.?name.orValue('')) == '' ? dyn(object.metadata.name) : dyn(dyn(object).?spec.?target.?name.orValue('')))"
        name: target
      - expression: dyn(dyn(object).?spec.?target.?adopt.orValue(false)) == true
        name: adopts
- module: access
  requires: []
  memoryLimitGibibytes: 1
  settings: []
  crds:
  - clusterprofiles.multicluster.x-k8s.io
  wholeCrds: []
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
      - create
      - update
  policies: {}
- module: peering-consumer
  alias: peering
  writes: status
  requires: []
  memoryLimitGibibytes: 1
  settings:
  - cluster-id
  - key-type
  - advertise-address
  - advertise-ca-configmap
  - advertise-public-ca
  - tenant-ceiling
  - slice-defaults
  - certificate-lifetime
  - slice-role
  - shared-roles
  crds:
  - identities.authentication.liqo.io
  - resourceslices.authentication.liqo.io
  - renews.authentication.liqo.io
  - clusterprofiles.multicluster.x-k8s.io
  wholeCrds: []
  roles:
    inventory:
    - apiGroups:
      - multicluster.x-k8s.io
      resources:
      - clusterprofiles
      verbs:
      - get
      - create
    - apiGroups:
      - multicluster.x-k8s.io
      resources:
      - clusterprofiles/status
      verbs:
      - patch
    own:
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - create
    - apiGroups:
      - ""
      resourceNames:
      - authentication-keys
      resources:
      - secrets
      verbs:
      - get
    - apiGroups:
      - ""
      resources:
      - configmaps
      verbs:
      - create
    - apiGroups:
      - ""
      resourceNames:
      - liqo-clusterid-configmap
      resources:
      - configmaps
      verbs:
      - get
      - update
    watched:
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - list
      - watch
      - create
      - update
    - apiGroups:
      - ""
      resources:
      - configmaps
      verbs:
      - list
      - watch
      - create
      - update
    - apiGroups:
      - ""
      resources:
      - namespaces
      verbs:
      - get
    - apiGroups:
      - authentication.liqo.io
      resources:
      - identities
      verbs:
      - list
      - watch
      - create
      - update
      - delete
    - apiGroups:
      - authentication.liqo.io
      resources:
      - identities/status
      verbs:
      - patch
    - apiGroups:
      - authentication.liqo.io
      resources:
      - resourceslices
      verbs:
      - list
      - watch
      - patch
    - apiGroups:
      - authentication.liqo.io
      resources:
      - resourceslices/status
      verbs:
      - patch
    - apiGroups:
      - authentication.liqo.io
      resources:
      - renews
      verbs:
      - list
      - watch
      - create
    - apiGroups:
      - authentication.liqo.io
      resources:
      - renews/status
      verbs:
      - patch
    - apiGroups:
      - offloading.liqo.io
      resources:
      - namespacemaps
      verbs:
      - list
      - watch
    - apiGroups:
      - offloading.liqo.io
      resources:
      - namespacemaps/status
      verbs:
      - patch
  policies: {}
- module: peering-provider
  alias: peering
  writes: status
  requires:
  - clusterWideBinding
  memoryLimitGibibytes: 1
  settings:
  - cluster-id
  - key-type
  - advertise-address
  - advertise-ca-configmap
  - advertise-public-ca
  - tenant-ceiling
  - slice-defaults
  - certificate-lifetime
  - slice-role
  - shared-roles
  crds:
  - tenants.authentication.liqo.io
  - resourceslices.authentication.liqo.io
  - renews.authentication.liqo.io
  wholeCrds: []
  roles:
    cluster:
    - apiGroups:
      - ""
      resources:
      - namespaces
      verbs:
      - list
      - watch
      - create
      - patch
    - apiGroups:
      - ""
      resources:
      - resourcequotas
      verbs:
      - list
      - watch
      - create
      - update
    - apiGroups:
      - rbac.authorization.k8s.io
      resources:
      - rolebindings
      verbs:
      - list
      - watch
      - create
      - update
      - delete
    - apiGroups:
      - rbac.authorization.k8s.io
      resources:
      - clusterrolebindings
      verbs:
      - list
      - watch
    - apiGroups:
      - rbac.authorization.k8s.io
      resourceNames:
      - liqo-remote-controlplane
      resources:
      - clusterroles
      verbs:
      - bind
    - apiGroups:
      - rbac.authorization.k8s.io
      resourceNames:
      - $flag:slice-role
      resources:
      - clusterroles
      verbs:
      - bind
    - apiGroups:
      - certificates.k8s.io
      resources:
      - certificatesigningrequests
      verbs:
      - list
      - watch
      - create
    - apiGroups:
      - certificates.k8s.io
      resources:
      - certificatesigningrequests/approval
      verbs:
      - update
    - apiGroups:
      - certificates.k8s.io
      resourceNames:
      - kubernetes.io/kube-apiserver-client
      resources:
      - signers
      verbs:
      - approve
    - apiGroups:
      - authorization.k8s.io
      resources:
      - subjectaccessreviews
      verbs:
      - create
    own:
    - apiGroups:
      - ""
      resources:
      - configmaps
      verbs:
      - create
    - apiGroups:
      - ""
      resourceNames:
      - liqo-clusterid-configmap
      resources:
      - configmaps
      verbs:
      - get
      - update
    watched:
    - apiGroups:
      - authentication.liqo.io
      resources:
      - tenants
      verbs:
      - list
      - watch
      - patch
    - apiGroups:
      - authentication.liqo.io
      resources:
      - tenants/status
      verbs:
      - patch
    - apiGroups:
      - authentication.liqo.io
      resources:
      - resourceslices
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - authentication.liqo.io
      resources:
      - resourceslices/status
      verbs:
      - patch
    - apiGroups:
      - authentication.liqo.io
      resources:
      - renews
      verbs:
      - list
      - watch
    - apiGroups:
      - authentication.liqo.io
      resources:
      - renews/status
      verbs:
      - patch
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - list
      - watch
      - create
      - update
  shared:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      annotations:
        argocd.argoproj.io/sync-options: Delete=false,Prune=false
        helm.sh/resource-policy: keep
        kustomize.toolkit.fluxcd.io/prune: disabled
      labels:
        app.kubernetes.io/managed-by: lanyard
        app.kubernetes.io/name: remote-controlplane
      name: liqo-remote-controlplane
    rules:
    - apiGroups:
      - authentication.liqo.io
      resources:
      - resourceslices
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
      - authentication.liqo.io
      resources:
      - renews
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
      - offloading.liqo.io
      resources:
      - namespacemaps
      verbs:
      - get
      - list
      - watch
      - create
      - update
      - patch
      - delete
      - deletecollection
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      annotations:
        argocd.argoproj.io/sync-options: Delete=false,Prune=false
        helm.sh/resource-policy: keep
        kustomize.toolkit.fluxcd.io/prune: disabled
      labels:
        app.kubernetes.io/managed-by: lanyard
      name: lanyard-slice-workloads
    rules:
    - apiGroups:
      - ""
      resources:
      - pods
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
      resources:
      - configmaps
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
      resources:
      - secrets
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
      resources:
      - pods/log
      verbs:
      - get
    - apiGroups:
      - ""
      resources:
      - pods/exec
      verbs:
      - get
      - create
    - apiGroups:
      - ""
      resources:
      - pods/attach
      verbs:
      - get
      - create
    - apiGroups:
      - ""
      resources:
      - pods/portforward
      verbs:
      - get
      - create
    - apiGroups:
      - ""
      resources:
      - events
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - ""
      resources:
      - resourcequotas
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - apps
      resources:
      - deployments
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
      - apps
      resources:
      - replicasets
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
      - apps
      resources:
      - statefulsets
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
      - apps
      resources:
      - deployments/scale
      verbs:
      - get
      - update
      - patch
    - apiGroups:
      - apps
      resources:
      - replicasets/scale
      verbs:
      - get
      - update
      - patch
    - apiGroups:
      - apps
      resources:
      - statefulsets/scale
      verbs:
      - get
      - update
      - patch
    - apiGroups:
      - batch
      resources:
      - jobs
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
      - batch
      resources:
      - cronjobs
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
      - events.k8s.io
      resources:
      - events
      verbs:
      - get
      - list
      - watch
  policies:
    $name.peers:
      failurePolicy: Fail
      matchConditions:
      - expression: "'liqo.io' in request.userInfo.?groups.orValue([])"
        name: sent-by-a-peer
      matchConstraints:
        resourceRules:
        - apiGroups:
          - authentication.liqo.io
          apiVersions:
          - "*"
          operations:
          - CREATE
          - UPDATE
          - DELETE
          resources:
          - resourceslices
        - apiGroups:
          - authentication.liqo.io
          apiVersions:
          - "*"
          operations:
          - CREATE
          - UPDATE
          - DELETE
          resources:
          - renews
        - apiGroups:
          - offloading.liqo.io
          apiVersions:
          - "*"
          operations:
          - CREATE
          - UPDATE
          - DELETE
          resources:
          - namespacemaps
      validations:
      - expression: >-
          oldObject == null ||
          (dyn(oldObject).?metadata.?labels[?'liqo.io/replicated'].orValue('') == 'true' &&
          dyn(oldObject).?metadata.?labels[?'liqo.io/replication'].orValue('') != 'true')
        messageExpression: "'a peer may write only objects labelled liqo.io/replicated=true and not liqo.io/replication=true'"
        reason: Forbidden
      - expression: >-
          object == null ||
          (dyn(object).?metadata.?labels[?'liqo.io/replicated'].orValue('') == 'true' &&
          dyn(object).?metadata.?labels[?'liqo.io/replication'].orValue('') != 'true')
        messageExpression: "'a peer may write only objects labelled liqo.io/replicated=true and not liqo.io/replication=true'"
        reason: Forbidden
      - expression: >-
          request.operation != 'UPDATE' ||
          dyn(oldObject).?metadata.?labels[?'liqo.io/remote-cluster-id'] == dyn(object).?metadata.?labels[?'liqo.io/remote-cluster-id']
        messageExpression: "'a peer may not change liqo.io/remote-cluster-id'"
        reason: Forbidden
      - expression: >-
          request.operation != 'UPDATE' ||
          dyn(oldObject).?metadata.?annotations[?'liqo.io/cordon'] == dyn(object).?metadata.?annotations[?'liqo.io/cordon']
        messageExpression: "'a peer may not change liqo.io/cordon'"
        reason: Forbidden
      - expression: >-
          request.operation != 'UPDATE' ||
          dyn(oldObject).?metadata.?annotations[?'liqo.io/cordon-tenant'] == dyn(object).?metadata.?annotations[?'liqo.io/cordon-tenant']
        messageExpression: "'a peer may not change liqo.io/cordon-tenant'"
        reason: Forbidden
    $name.slices:
      failurePolicy: Fail
      matchConditions:
      - expression: "true"
        name: always
      matchConstraints:
        namespaceSelector:
          matchExpressions:
          - key: lanyard.dev/slice
            operator: Exists
        resourceRules:
        - apiGroups:
          - ""
          apiVersions:
          - "*"
          operations:
          - CREATE
          - UPDATE
          resources:
          - pods
      validations:
      - expression: "!object.spec.?priorityClassName.orValue('').startsWith('system-')"
        messageExpression: "'a slice\\'s pod may not have a system priority'"
        reason: Forbidden
      - expression: oldObject != null || object.spec.?nodeName.orValue('') == ''
        messageExpression: "'a slice\\'s pod may not name its node'"
        reason: Forbidden
      - expression: >-
          object.spec.?tolerations.orValue([]).all(it, !(it.?key.orValue('') in ['',
          'node-role.kubernetes.io/control-plane']))
        messageExpression: "'a slice\\'s pod may not tolerate every taint, or that of the control plane'"
        reason: Forbidden
- module: packages
  writes: status and drafts
  requires:
  - wholeCrds
  - temporaryFolder
  memoryLimitGibibytes: 4
  settings:
  - injectable-kinds
  - repository-interval
  - function
  crds:
  - repositories.config.porch.kpt.dev
  - packagevariants.config.porch.kpt.dev
  - packagevariantsets.config.porch.kpt.dev
  - referencegrants.gateway.networking.k8s.io
  wholeCrds:
  - repositories.config.porch.kpt.dev
  - packagevariants.config.porch.kpt.dev
  - packagevariantsets.config.porch.kpt.dev
  roles:
    edit:
    - apiGroups:
      - config.porch.kpt.dev
      resources:
      - repositories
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
      - config.porch.kpt.dev
      resources:
      - packagevariants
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
      - config.porch.kpt.dev
      resources:
      - packagevariantsets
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
      - config.porch.kpt.dev
      resources:
      - repositories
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
      resources:
      - $flag:injectable-kinds
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - gateway.networking.k8s.io
      resources:
      - referencegrants
      verbs:
      - list
      - watch
    view:
    - apiGroups:
      - config.porch.kpt.dev
      resources:
      - repositories
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - config.porch.kpt.dev
      resources:
      - packagevariants
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - config.porch.kpt.dev
      resources:
      - packagevariantsets
      verbs:
      - get
      - list
      - watch
    watched:
    - apiGroups:
      - config.porch.kpt.dev
      resources:
      - repositories
      verbs:
      - list
      - watch
    - apiGroups:
      - config.porch.kpt.dev
      resources:
      - repositories/status
      verbs:
      - patch
    - apiGroups:
      - config.porch.kpt.dev
      resources:
      - packagevariants
      verbs:
      - list
      - watch
      - create
      - update
      - patch
      - delete
    - apiGroups:
      - config.porch.kpt.dev
      resources:
      - packagevariants/status
      verbs:
      - patch
    - apiGroups:
      - config.porch.kpt.dev
      resources:
      - packagevariantsets
      verbs:
      - list
      - watch
    - apiGroups:
      - config.porch.kpt.dev
      resources:
      - packagevariantsets/status
      verbs:
      - patch
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - get
    - apiGroups:
      - ""
      resources:
      - $flag:injectable-kinds
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - ""
      resourceNames:
      - $delegateAccounts
      resources:
      - serviceaccounts
      verbs:
      - get
      - impersonate
      - use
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
    $name.claims.packages:
      failurePolicy: Fail
      matchConditions:
      - expression: oldObject == null || oldObject.?spec != object.?spec
        name: spec-changes
      matchConstraints:
        resourceRules:
        - apiGroups:
          - config.porch.kpt.dev
          apiVersions:
          - "*"
          operations:
          - CREATE
          - UPDATE
          resources:
          - repositories
        - apiGroups:
          - config.porch.kpt.dev
          apiVersions:
          - "*"
          operations:
          - CREATE
          - UPDATE
          resources:
          - packagevariants
        - apiGroups:
          - config.porch.kpt.dev
          apiVersions:
          - "*"
          operations:
          - CREATE
          - UPDATE
          resources:
          - packagevariantsets
      validations:
      - expression: >-
          request.resource.group != 'config.porch.kpt.dev' || request.resource.resource
          != 'repositories' || dyn(object).?spec.?git.?secretRef.?name.orValue('') == '' ||
          authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?git.?secretRef.?name.orValue('')).check('get').allowed()
        messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?git.?secretRef.?name.orValue('') + ', which spec.git.secretRef.name names'"
        reason: Forbidden
      - expression: >-
          request.resource.group != 'config.porch.kpt.dev' || request.resource.resource
          != 'packagevariants' || dyn(object).?spec.?serviceAccountName.orValue('') == '' ||
          authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(dyn(object).?spec.?serviceAccountName.orValue('')).check('use').allowed()
        messageExpression: "'to write this spec you need the verb use on ServiceAccount ' + dyn(object).?spec.?serviceAccountName.orValue('') + ', which spec.serviceAccountName names'"
        reason: Forbidden
      - expression: >-
          request.resource.group != 'config.porch.kpt.dev' || request.resource.resource
          != 'packagevariantsets' || dyn(object).?spec.?serviceAccountName.orValue('') == ''
          ||
          authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(dyn(object).?spec.?serviceAccountName.orValue('')).check('use').allowed()
        messageExpression: "'to write this spec you need the verb use on ServiceAccount ' + dyn(object).?spec.?serviceAccountName.orValue('') + ', which spec.serviceAccountName names'"
        reason: Forbidden
