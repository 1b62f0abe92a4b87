module github.com/karmada-install/karmada-install

go 1.26.0
