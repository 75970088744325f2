/* Functions that no credential plugin calls, by words in their symbols. A word that is missing here,
   or that matches too much, costs a little memory and nothing else. */
SECTIONS {
  .text.elsewhere : {
    *(.text.*starlark* .text.*allocative* .text.*lalrpop* .text.*logos* .text.*num_bigint*)
    *(.text.*antlr* .text.*3cel* .text.*cel..* .text.*minijinja* .text.*regex*)
    *(.text.*lanyard_kpt* .text.*lanyard_packages* .text.*lanyard_secrets* .text.*lanyard_vault*)
    *(.text.*lanyard_encryption* .text.*lanyard_peering* .text.*porch* .text.*liqo*)
    *(.text.*tonic* .text.*prost* .text.*reqwest* .text.*2h2* .text.*h2..* .text.*prometheus*)
    *(.text.*schemars* .text.*apiextensions* .text.*admissionregistration* .text.*rbac*)
    *(.text.*p256* .text.*elliptic_curve* .text.*comfy_table* .text.*indicatif* .text.*clap_complete*)
    *(.text.*lanyard*install* .text.*lanyard*doctor* .text.*lanyard*explain* .text.*lanyard*survey*)
    *(.text.*7lanyard3map* .text.*lanyard*peering* .text.*lanyard*package* .text.*lanyard*encryption*)
    *(.text.*7lanyard7cluster* .text.*lanyard..cluster* .text.*lanyard_runtime*mirror*)
    *(.text.*k8s_openapi*apps* .text.*k8s_openapi*pod* .text.*k8s_openapi*volume*)
    *(.text.*k8s_openapi*container* .text.*k8s_openapi*certificates* .text.*tracing_subscriber*)
  }
} INSERT AFTER .text;
