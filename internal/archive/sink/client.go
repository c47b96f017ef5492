package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
)

// This file makes Amazon's client fit the other S3-compatible stores too.

const (
	// maxIdleConnections is more than the requests that gleaner has under way at once.
	maxIdleConnections = 32
	// A request is retried only briefly, because the daemon has a backoff of its own. AWS_MAX_ATTEMPTS replaces attempts.
	attempts   = 4
	maxBackoff = time.Second
)

func newClient(ctx context.Context, addressing string) (*s3.Client, error) {
	httpClient := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost, t.ResponseHeaderTimeout = maxIdleConnections, requestTimeout
	})
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithDefaultRegion("us-east-1"), config.WithHTTPClient(httpClient))
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings for S3: %w", err)
	}
	return s3.NewFromConfig(settings, func(o *s3.Options) {
		o.RetryMaxAttempts = cmp.Or(o.RetryMaxAttempts, attempts)
		o.Retryer = retry.AddWithMaxBackoffDelay(o.Retryer, maxBackoff)
		// Most S3-compatible stores have no host name for each bucket, and many refuse Amazon's newer checksums.
		o.UsePathStyle = addressing == "path" || (addressing != "virtual" && o.BaseEndpoint != nil)
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		if o.BaseEndpoint != nil {
			o.APIOptions = append(o.APIOptions, setAcceptEncodingAfterSigning)
		}
	}), nil
}

// setAcceptEncodingAfterSigning is for Google's front end, which rewrites that header before the signature is checked.
func setAcceptEncodingAfterSigning(stack *middleware.Stack) error {
	setHeader, err := stack.Finalize.Remove("DisableAcceptEncodingGzip")
	if err != nil {
		return err
	}
	return stack.Finalize.Add(setHeader, middleware.After)
}

// nameRegion adds the remedy to the error of a request that has gone to the wrong region. err may be nil.
func nameRegion(err error, asked string) error {
	reply, isReply := errors.AsType[*awshttp.ResponseError](err)
	if !isReply || reply.Response.Response == nil {
		return err
	}
	switch region := reply.Response.Header.Get("X-Amz-Bucket-Region"); {
	case region != "" && region != asked && reply.HTTPStatusCode() <= http.StatusBadRequest:
		return fmt.Errorf("the bucket is not in the region %s; set AWS_REGION=%.64s: %w", asked, region, err)
	case reply.HTTPStatusCode() == http.StatusMovedPermanently:
		return fmt.Errorf("the bucket is elsewhere; check the endpoint, and AWS_REGION, which is %s: %w", asked, err)
	}
	return err
}
