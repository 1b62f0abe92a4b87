package manifests

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/config"
)

// Where a pod finds its two Secrets.
const (
	pkiDir         = "/etc/karmada/pki/"
	configDir      = "/etc/karmada/config/"
	kubeconfigKey  = "karmada.config"
	kubeconfigPath = configDir + kubeconfigKey
)

// command is a component's whole command line. Servers bind the wildcard address, which in Go covers IPv4 and IPv6 alike.
func (b Builder) command(name config.Name) []string {
	command := []string{components[name].program}
	if isClient(name) {
		command = append(command, "--kubeconfig="+kubeconfigPath)
	}
	command = WithUsersFlags(b.Config, name, append(command, components[name].flags(b)...))
	if name == config.NameAPIServer { // no extra argument replaces these
		command = slices.Insert(command, 1, b.policiesFlags()...)
	}
	return command
}

// literal keeps the kubelet from expanding $(NAME) in a user's text. Extra arguments may use that on purpose.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func hasArg(args []config.Arg, name string) bool {
	return slices.ContainsFunc(args, func(arg config.Arg) bool { return arg.Name == name })
}

var servingFlags = []string{
	"--tls-cert-file=" + pkiDir + "tls.crt",
	"--tls-private-key-file=" + pkiDir + "tls.key",
	"--tls-min-version=VersionTLS13",
	"--client-ca-file=" + pkiDir + "ca.crt",
}

var frontProxyFlags = []string{
	"--requestheader-client-ca-file=" + pkiDir + "front-proxy-ca.crt",
	"--requestheader-allowed-names=" + string(frontProxyClient),
	"--requestheader-username-headers=X-Remote-User",
	"--requestheader-group-headers=X-Remote-Group",
	"--requestheader-extra-headers-prefix=X-Remote-Extra-",
}

// delegationFlags give the CAs as files. Otherwise a server looks them up as it starts, and exits if that fails once.
var delegationFlags = slices.Concat(servingFlags, frontProxyFlags, []string{
	"--authentication-kubeconfig=" + kubeconfigPath,
	"--authorization-kubeconfig=" + kubeconfigPath,
	"--authentication-skip-lookup=true",
})

func (b Builder) storageFlags() []string {
	flags := []string{"--etcd-servers=" + strings.Join(b.etcdEndpoints(), ",")}
	for _, f := range b.etcdClientFiles() {
		flag := map[string]string{"etcd-ca.crt": "cafile", "etcd-client.crt": "certfile", "etcd-client.key": "keyfile"}[f.name]
		flags = append(flags, "--etcd-"+flag+"="+pkiDir+f.name)
	}
	if prefix := b.Config.Etcd.External.KeyPrefix; prefix != "" {
		flags = append(flags, "--etcd-prefix="+literal(prefix))
	}
	return flags
}

// ServiceRanges lets the control plane hold Services of both IP families. No address in them is ever used.
const ServiceRanges = ipv4ServiceRange + ",fd00:10:96::/112"

const ipv4ServiceRange = "10.96.0.0/12"

// RequestLimits replace Karmada's 40 requests a second, which allow about four objects a second; see docs/performance.md.
var RequestLimits = []string{"--kube-api-qps=400", "--kube-api-burst=600"}

// since returns a default for installs that have the given revision, and the earlier one for the others.
func since[T any](b Builder, revision int, value, earlier T) T {
	if b.Facts.Defaults >= revision {
		return value
	}
	return earlier
}

func (b Builder) apiServerFlags() []string {
	return slices.Concat(b.storageFlags(), servingFlags, frontProxyFlags, []string{
		fmt.Sprint("--secure-port=", APIPort),
		"--advertise-address=$(POD_IP)",
		// No pod runs in this cluster to use the kubernetes Service, and its range need not match the host's IP family.
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=" + cmp.Or(b.Config.Components.APIServer.ServiceSubnet, since(b, 1, ServiceRanges, ipv4ServiceRange)),
		"--allow-privileged=true",
		"--authorization-mode=Node,RBAC",
		"--enable-bootstrap-token-auth=true",
		"--disable-admission-plugins=StorageObjectInUseProtection,ServiceAccount",
		// The issuer is fixed, since changing it would invalidate every token.
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=" + pkiDir + "service-account.key",
		"--service-account-signing-key-file=" + pkiDir + "service-account.key",
		"--proxy-client-cert-file=" + pkiDir + "front-proxy-client.crt",
		"--proxy-client-key-file=" + pkiDir + "front-proxy-client.key",
		// Open watches would delay a server's shutdown by a minute.
		"--shutdown-watch-termination-grace-period=2s",
	}, b.securityFlags())
}

func (Builder) extensionFlags() []string {
	return slices.Concat(delegationFlags, []string{fmt.Sprint("--secure-port=", securePort)})
}

func (b Builder) etcdExtensionFlags() []string {
	return slices.Concat(b.extensionFlags(), b.storageFlags())
}

func (b Builder) leaderFlags() []string {
	return []string{"--leader-elect=true", "--leader-elect-resource-namespace=" + b.Config.Namespace()}
}

func (b Builder) kubeControllerFlags() []string {
	return slices.Concat(delegationFlags, b.leaderFlags(), []string{
		"--cluster-name=karmada",
		// Only the controllers that make sense without nodes; the rest would act on resource templates.
		"--controllers=namespace,garbagecollector,serviceaccount-token,ttl-after-finished," +
			"bootstrapsigner,tokencleaner,csrcleaner,csrsigning,clusterrole-aggregation",
		"--use-service-account-credentials=true",
		"--service-account-private-key-file=" + pkiDir + "service-account.key",
		"--root-ca-file=" + pkiDir + "ca.crt",
		"--cluster-signing-cert-file=" + pkiDir + "signer.crt",
		"--cluster-signing-key-file=" + pkiDir + "signer.key",
	})
}

func (b Builder) controllerFlags() []string {
	return slices.Concat(b.leaderFlags(), []string{"--health-probe-bind-address=:10357", "--cluster-status-update-frequency=10s"}, since(b, 1, RequestLimits, nil),
		b.withFailover("--enable-no-execute-taint-eviction=true"))
}

func (b Builder) withFailover(flags ...string) []string {
	if !b.Config.Failover.Enabled {
		return nil
	}
	return flags
}

func (b Builder) estimatorClientFlags() []string {
	return append(b.leaderFlags(),
		"--scheduler-estimator-service-namespace="+b.Config.Namespace(),
		"--scheduler-estimator-ca-file="+pkiDir+"ca.crt",
		"--scheduler-estimator-cert-file="+pkiDir+"tls.crt",
		"--scheduler-estimator-key-file="+pkiDir+"tls.key",
	)
}

func (b Builder) schedulerFlags() []string {
	return slices.Concat(b.estimatorClientFlags(), []string{"--enable-scheduler-estimator=true"}, since(b, 1, RequestLimits, nil))
}

func (b Builder) webhookFlags() []string {
	return append([]string{fmt.Sprint("--secure-port=", securePort), "--cert-dir=" + pkiDir}, b.withFailover("--allow-no-execute-taint-policy=true")...)
}
