// Package s3server starts a real S3 server, MinIO, on loopback.
package s3server

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"gleaner/test/process"
)

// Bucket is the name of the server's only bucket.
const Bucket = "logs"

// Domain is the name below which the server takes a bucket's name for a host.
const Domain = "localhost"

// Server is a running server.
type Server struct {
	*process.Process
	// Env leads a program to the server, with credentials.
	Env    []string
	Client *s3.Client
}

// Start keeps the server's data in dir.
func Start(ctx context.Context, dir string) (*Server, error) {
	program, err := process.Tool(ctx, "minio")
	if err != nil {
		return nil, err
	}
	address, err := process.FreeAddress()
	if err != nil {
		return nil, err
	}
	endpoint, keys := "http://"+address, aws.Credentials{AccessKeyID: "test", SecretAccessKey: rand.Text()}
	s := &Server{
		Env: []string{
			"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_STS=" + endpoint, "AWS_ACCESS_KEY_ID=" + keys.AccessKeyID,
			"AWS_SECRET_ACCESS_KEY=" + keys.SecretAccessKey,
		},
		Client: s3.New(s3.Options{
			BaseEndpoint: &endpoint, Region: "us-east-1", UsePathStyle: true,
			Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil }),
		}),
	}
	// With MINIO_UPDATE off, the server does not ask its makers for a newer version.
	env := []string{
		"MINIO_ROOT_USER=" + keys.AccessKeyID, "MINIO_ROOT_PASSWORD=" + keys.SecretAccessKey,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_DOMAIN=" + Domain,
	}
	s.Process, err = process.Start(env, program,
		"server", "--quiet", "--address", address, "--certs-dir", dir+"/certs", dir+"/data")
	if err != nil {
		return nil, err
	}
	if err := process.Await(ctx, time.Minute, func() error {
		_, err := s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(Bucket)})
		return err
	}); err != nil {
		s.Kill()
		return nil, fmt.Errorf("%w\n%s", err, s.Output())
	}
	return s, nil
}
