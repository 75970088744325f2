//! Commands for the reader to paste. No I/O.

/// The `--kubeconfig` and `--context` by which the reader chose the hub, quoted for a shell.
///
/// Every command in a fix that is meant for the hub is written through this. Without the flags it
/// would act on the current context, which may be another hub.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HubFlags(pub Vec<String>);

impl HubFlags {
    /// `lanyard` with `arguments`, in backticks.
    pub fn lanyard(&self, arguments: &str) -> String {
        command("lanyard", arguments, &self.0)
    }

    /// `kubectl` with `arguments`, in backticks.
    pub fn kubectl(&self, arguments: &str) -> String {
        command("kubectl", arguments, &self.0)
    }

    /// `helm` with `arguments`, in backticks.
    pub fn helm(&self, arguments: &str) -> String {
        let for_helm = |flag: &String| match flag.strip_prefix("--context ") {
            Some(context) => format!("--kube-context {context}"),
            None => flag.clone(),
        };
        command("helm", arguments, &Vec::from_iter(self.0.iter().map(for_helm)))
    }
}

fn command(program: &str, arguments: &str, flags: &[String]) -> String {
    let flags = String::from_iter(flags.iter().map(|flag| format!(" {flag}")));
    // Whatever follows `--` is taken for a name, and a name in quotes may hold anything.
    let unquoted = arguments.split('\'').next().unwrap_or_default();
    let (options, names) = arguments.split_at(unquoted.find(" -- ").unwrap_or(arguments.len()));
    format!("`{program} {options}{flags}{names}`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_program_gets_the_hub_in_its_own_spelling() {
        let hub = HubFlags(vec!["--kubeconfig 'my hub'".into(), "--context blue".into()]);
        let cases = [
            (hub.lanyard("install"), "lanyard install --kubeconfig 'my hub' --context blue"),
            (hub.helm("upgrade a"), "helm upgrade a --kubeconfig 'my hub' --kube-context blue"),
            (
                hub.kubectl("delete role -- -a"),
                "kubectl delete role --kubeconfig 'my hub' --context blue -- -a",
            ),
            (
                hub.kubectl("delete role 'a -- b'"),
                "kubectl delete role 'a -- b' --kubeconfig 'my hub' --context blue",
            ),
            (HubFlags::default().kubectl("apply"), "kubectl apply"),
        ];
        for (written, expected) in cases {
            assert_eq!(written, format!("`{expected}`"));
        }
    }
}
