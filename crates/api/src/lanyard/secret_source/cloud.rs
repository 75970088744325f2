use std::fmt;

/// A cloud that accepts a delegate's token as a login.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    /// Amazon Web Services.
    Aws,
    /// Google Cloud.
    Google,
    /// Microsoft Azure.
    Azure,
}

impl Cloud {
    /// The cloud that tokens with this `audience` are for, if any. No other store is sent one.
    pub fn of_audience(audience: &str) -> Option<Self> {
        let audience = audience.to_ascii_lowercase();
        let name = audience.trim_start_matches("https:").trim_start_matches("//");
        let is_pool = name.contains("/workloadidentitypools/") || name.ends_with(".svc.id.goog");
        if name.starts_with("sts.amazonaws.") {
            Some(Self::Aws)
        } else if name.starts_with("api://azureadtokenexchange") {
            Some(Self::Azure)
        } else {
            (is_pool || name.starts_with("sts.googleapis.com")).then_some(Self::Google)
        }
    }

    /// How its audiences are spelled, for a message.
    pub fn audience_forms(self) -> &'static str {
        match self {
            Self::Aws => "one that starts with sts.amazonaws.com",
            Self::Google => {
                "the full name of a workload identity provider, PROJECT.svc.id.goog, or one that \
                 starts with sts.googleapis.com"
            }
            Self::Azure => "one that starts with api://AzureADTokenExchange",
        }
    }
}

impl fmt::Display for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Aws => "AWS",
            Self::Google => "Google Cloud",
            Self::Azure => "Azure",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_audience_is_one_clouds_or_nobodys() {
        let provider =
            "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/a/providers/b";
        let as_url = format!("https:{provider}");
        let cases = [
            ("sts.amazonaws.com", Some(Cloud::Aws)),
            ("https://STS.amazonaws.com.cn", Some(Cloud::Aws)),
            (provider, Some(Cloud::Google)),
            (as_url.as_str(), Some(Cloud::Google)),
            ("shop.svc.id.goog", Some(Cloud::Google)),
            ("sts.googleapis.com", Some(Cloud::Google)),
            ("api://AzureADTokenExchange", Some(Cloud::Azure)),
            ("api://AzureADTokenExchangeChina", Some(Cloud::Azure)),
            ("vault", None),
            ("https://vault.elb.amazonaws.com", None),
        ];
        for (audience, expected) in cases {
            assert_eq!(Cloud::of_audience(audience), expected, "{audience}");
        }
    }
}
